package test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
)

// planted are the secrets. Between their halves stand the characters that YAML and URLs give a meaning.
var planted = []string{
	"Qz7vKw9xJq", "qzvkwxjq7f", "02718", "Qz7v,Kw9x", "Qz7v: Kw9x", "Qz7v #Kw9x", "Qz7v/Kw9x", "Qz7v@Kw9x", "Qz7v:Kw9x",
	"*Qz7vKw9x", "&Qz7v Kw9x", "!Qz7v{Kw9x", "!!int Qz7v", "Qz7v}Kw9x", "{Qz7v}", "[Qz7v]Kw9x", `"Qz7v\Kw9x`, "Qz7v'Kw9x",
	"%Qz7v?Kw9x", "Qz7v${Kw9x}", "|Qz7v", "${PLANTED}",
}

const plantedInEnvironment = "Qz7v,Kw9x"

// anyPart finds four characters in a row of a secret, or all of the number.
var anyPart = regexp.MustCompile(
	`(?i)qz7v|z7vk|7vkw|vkw9|kw9x|w9xj|9xjq|qzvk|zvkw|vkwx|kwxj|wxjq|xjq7|jq7f|[^.\d]02718`)

// secretConfigs have SECRET wherever one belongs, and ADDRESS for a server.
var secretConfigs = []string{`nats:
  url: nats://me:SECRET@ADDRESS
  tls:
    ca: ca.pem
http:
  listen: 127.0.0.1:0
  username: me
  password: SECRET
cluster:
  name: site
defaults:
  fps: 5
  password: SECRET
streams:
  gate:
    source: rtsp://admin:SECRET@ADDRESS/main
    outputs:
      small: yolo_uint8
    password: SECRET
  dock:
    source: http://ADDRESS/a.cgi?user=me&pwd=SECRET
    pipeline:
      - resize:
          short_side: 8
    password: SECRET
    ffmpeg_options:
      headers: "Authorization: Bearer SECRET"
  yard: rtmp://ADDRESS/live/SECRET
  door: http://ADDRESS/SECRET/a.mp4
`, `nats: {listen: "127.0.0.1:0", token: SECRET}
http: {token: "SECRET", listen: "127.0.0.1:0"}
streams: {a: "rtsp://admin:SECRET@ADDRESS", b: {password: SECRET, source: 'rtsp://ADDRESS/main', fps: 1}}
batches: {both: {streams: [a, b]}}
`, `{"streams": {
 "a": {"source": "rtsp://admin:SECRET@ADDRESS/main",
  "password": "SECRET"},
 "b": "lavfi:movie=filename='http\\://ADDRESS/SECRET'"}}
`}

// slips are the ways to mistype a text: each replaces one match of its pattern.
var slips = []struct {
	pattern *regexp.Regexp
	with    []string
}{
	{regexp.MustCompile(`[^\w]`), []string{"", " ", "$0$0"}},
	{regexp.MustCompile(`\b`), strings.Split(",|:|: | |#| #|{|}|[|]|\"|'|*|&|!|@|\t|\n|- |\\|\u00a0|\xe9", "|")},
	{regexp.MustCompile(`(?m)^ *`), []string{"", "$0 ", "$0  ", "$0    ", "  ", "$0- ", "\t"}},
	{regexp.MustCompile(`\n *`), []string{" ", ", ", ""}},
	{regexp.MustCompile(`(?m)^.*\n`), []string{"", "$0$0"}},
	{regexp.MustCompile(`(\w+)"?: ("[^"]*"|[^\s,}]+)`), []string{"$2", "$2: $1", "$2:", "$1=$2", "$1:$2", "$2: {}\n"}},
	{regexp.MustCompile(`\w+: `), []string{"source: ", "password_file: ", "pipeline: ", "fps: ", "url: ", "include: "}},
	{regexp.MustCompile(`(\w+)://`), []string{"", "//", "$1:", "$1:/", "$1//", "$1;//", " $1 ://", `$1:\\`}},
	{regexp.MustCompile(`@(ADDRESS)`), []string{"", "$1", "/$1", ":$1", " $1", "%40$1", ".$1", "2$1"}},
	{regexp.MustCompile(`["']([^"']*)["']`), []string{"$1", "“$1”"}},
}

// mistyped returns a sample config with a secret and one or two slips.
func mistyped(r *rand.Rand, address string) string {
	text := secretConfigs[r.IntN(len(secretConfigs))]
	for range 1 + r.IntN(4)/3 {
		slip := slips[r.IntN(len(slips))]
		if found := slip.pattern.FindAllStringSubmatchIndex(text, -1); found != nil {
			at := found[r.IntN(len(found))]
			with := slip.pattern.ExpandString(nil, slip.with[r.IntN(len(slip.with))], text, at)
			text = text[:at[0]] + string(with) + text[at[1]:]
		}
	}
	secret := planted[r.IntN(len(planted))]
	if r.IntN(2) == 0 { // these leave the rest of a config valid
		secret = planted[r.IntN(3)]
	}
	return strings.NewReplacer("SECRET", secret, "ADDRESS", address).Replace(text)
}

type object = map[string]any

// inEveryKey returns, for each place that the schema knows, configs with a text there as a value and as a key.
func inEveryKey(t *testing.T, text string) (configs []string) {
	encoded, err := config.Schema()
	must(t, err)
	root := fromJSON[object](t, encoded)
	within := map[string]bool{}
	var fill func(schema any) []any
	fill = func(part any) (values []any) {
		schema, is := part.(object)
		if !is {
			return nil
		}
		if name, is := schema["$ref"].(string); is {
			if within[name] { // a pipeline inside a pipeline
				return []any{text, []any{object{text: 1}}}
			}
			within[name] = true
			defer delete(within, name)
			return fill(root["$defs"].(object)[strings.TrimPrefix(name, "#/$defs/")])
		}
		values = []any{text, object{text: 1}}
		forms, _ := schema["anyOf"].([]any)
		for _, form := range forms {
			values = append(values, fill(form)...)
		}
		for _, item := range fill(schema["items"]) {
			values = append(values, []any{item})
		}
		for _, value := range fill(schema["additionalProperties"]) {
			values = append(values, object{"a": value})
		}
		keys, _ := schema["properties"].(object)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			for _, value := range fill(keys[key]) {
				values = append(values, object{key: value})
			}
		}
		return values
	}
	for _, value := range fill(root) {
		line, err := json.Marshal(value)
		must(t, err)
		configs = append(configs, string(line))
	}
	slices.Sort(configs)
	return slices.Compact(configs)
}
