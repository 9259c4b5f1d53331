//go:build long

package test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// Each example in configs/deploy/ goes through the program that is to read it.

const (
	deployExamples = "../configs/deploy/"
	validators     = "../.deps/deploy/bin/"
)

func deployExample(t *testing.T, name string) string {
	text, err := os.ReadFile(deployExamples + name)
	must(t, err)
	return string(text)
}

func checkWith(t *testing.T, env map[string]string, config string) *process {
	command := streamd("check", config)
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	return launch(t, command)
}

func TestLongTheSystemdUnit(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip(err)
	}
	folder := t.TempDir()
	must(t, os.Mkdir(folder+"/streamd@.service.d", 0o755))
	here := strings.NewReplacer("/opt/streamd", absolute(t, "..")) // verify wants the programs to be there
	for name, example := range map[string]string{
		"streamd.service":                 "streamd.service",
		"streamd@.service":                "streamd.service",
		"streamd@.service.d/per-gpu.conf": "per-gpu.conf",
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(here.Replace(deployExample(t, "systemd/"+example))), 0o644))
	}
	for _, unit := range []string{"streamd.service", "streamd@1.service"} {
		verify := startProgram(t, "systemd-analyze", "verify", filepath.Join(folder, unit))
		verify.exits(0)
		if verify.printed("streamd") { // an unknown key is only a warning
			t.Errorf("%s has a mistake", unit)
		}
	}
	startProgram(t, "systemd-analyze", "security", "--offline=true", "--threshold=25", folder+"/streamd.service").exits(0)
}

func TestLongTheComposeFile(t *testing.T) {
	compose := func(env []string, args ...string) *process {
		return startBare(t, append(env, "HOME="+t.TempDir()), absolute(t, validators+"docker-compose"), append(
			[]string{"--env-file", os.DevNull, "-f", absolute(t, deployExamples+"compose/compose.yaml")}, args...)...)
	}
	tokens := []string{"NATS_TOKEN=a", "HTTP_TOKEN=b"}
	compose([]string{"NATS_TOKEN=a"}, "config").exits(1, "set HTTP_TOKEN")
	compose(tokens, "-f", absolute(t, deployExamples+"compose/gpu.yaml"), "config").exits(0, "driver: nvidia", "- video")

	resolved := compose(tokens, "config", "--format", "json")
	resolved.exits(0)
	service := fromJSON[struct {
		Services map[string]struct {
			Environment map[string]string
			Volumes     []struct{ Source, Target string }
		}
	}](t, []byte(resolved.text())).Services["streamd"]
	checkWith(t, service.Environment, service.Volumes[0].Source+"/streamd.yaml").exits(0, "streamd.frames.test")
	if v := service.Volumes; len(v) != 3 || v[1].Target != "/var/cache/streamd" || v[2].Target != "/var/lib/streamd" {
		t.Errorf("the volumes are %+v", v)
	}
}

// kubernetes starts an API server with no nodes, and returns kubectl for it.
func kubernetes(t *testing.T) func(args ...string) *process {
	etcd := fmt.Sprint("http://127.0.0.1:", testnats.FreePort(t))
	peers := fmt.Sprint("http://127.0.0.1:", testnats.FreePort(t))
	startProgram(t, validators+"etcd", "--data-dir", t.TempDir(),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	port := testnats.FreePort(t)
	certificate := testmedia.NewCertificate(t)
	signer := filepath.Join(t.TempDir(), "signer.pem")
	startProgram(t, "openssl", "genrsa", "-out", signer, "2048").exits(0)
	startProgram(t, validators+"kube-apiserver", "--etcd-servers", etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		fmt.Sprint("--secure-port=", port), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file", certificate.File, "--tls-private-key-file", certificate.KeyFile,
		"--token-auth-file", write(t, "tokens.csv", "secret,admin,1,system:masters\n"),
		"--service-account-key-file", signer, "--service-account-signing-key-file", signer, "--service-account-issuer=test")

	connection := []string{"--kubeconfig", os.DevNull, "--cache-dir", t.TempDir(), "--namespace=default", "--token=secret",
		fmt.Sprint("--server=https://127.0.0.1:", port), "--certificate-authority", certificate.File}
	kubectl := func(args ...string) *exec.Cmd {
		return exec.Command(validators+"kubectl", append(args, connection...)...)
	}
	testnats.Eventually(t, "the API server is ready", func() bool { return kubectl("get", "--raw=/readyz").Run() == nil })
	return func(args ...string) *process { return launch(t, kubectl(args...)) }
}

func TestLongTheKubernetesManifest(t *testing.T) {
	kubectl := kubernetes(t)
	testnats.Eventually(t, "pods are held to the restricted standard", func() bool {
		label := kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
		<-label.exited
		return label.ProcessState.Success()
	})
	apply := func(manifest string) *process {
		return kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", write(t, "manifest.yaml", manifest))
	}
	manifest := deployExample(t, "kubernetes.yaml")
	apply(manifest).exits(0, "deployment.apps/streamd created")
	get := func(kind, path string) string {
		got := kubectl("get", kind, "streamd", "-o", "jsonpath="+path)
		got.exits(0)
		return got.text()
	}

	const container = ".spec.template.spec.containers[0]"
	env := map[string]string{}
	for _, variable := range fromJSON[[]struct {
		Name, Value string
		ValueFrom   any
	}](t, []byte(get("deployment", "{"+container+".env}"))) {
		env[variable.Name] = variable.Value
		if variable.ValueFrom != nil {
			env[variable.Name] = "given"
		}
	}
	secrets := get("deployment", "{"+container+`.volumeMounts[?(@.name=="secrets")].mountPath}`)
	if mounts := get("deployment", "{"+container+".volumeMounts[*].mountPath}"); !strings.Contains(mounts,
		"/var/cache/streamd /var/lib/streamd") {
		t.Errorf("the mounts are %s", mounts)
	}
	secretsHere := filepath.Dir(write(t, "camera-password", "given"))
	config := configFile(t, strings.ReplaceAll(get("configmap", `{.data.streamd\.yaml}`), secrets, secretsHere))
	checkWith(t, env, config).exits(0, "streamd.frames.gate")
	env["HTTP_TOKEN"] = "" // as it is shipped
	checkWith(t, env, config).exits(2, "http.token")

	address := freeAddress(t)
	startDaemon(t, "nats: {listen: '127.0.0.1:0'}\nhttp: {listen: %q, token: a}\nstreams: {s: 'lavfi:color=r=1'}", address)
	probes := regexp.MustCompile(`/\w+`).FindAllString(get("deployment", "{"+container+"..httpGet.path}"), -1)
	if len(probes) != 3 {
		t.Errorf("the probes are %q", probes)
	}
	for _, path := range probes {
		testnats.Eventually(t, path+" answers with no token", func() bool {
			response, err := http.Get("http://" + address + path)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
	}

	// The server does find mistakes.
	apply(strings.Replace(manifest, "mountPath", "mountpath", 1)).exits(1, "mountpath")
	apply(strings.Replace(manifest, "runAsNonRoot: true", "runAsNonRoot: false", 1)).exits(1, "PodSecurity")
}
