// Package test holds the end-to-end tests, which drive the streamd program as a user would.
//
// A plain `go test` builds the daemon first, with the tests' own tags and race detector. The files named long_* and
// soak_* have the build tag long, and run what `make build`, `make dist` and `make wheel` leave. Those with the tag
// cuda run on the test driver.
package test
