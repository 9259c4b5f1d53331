package secret

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var foreignMessages = map[string]string{
	"ValueError('bad shape <b>\n\t[1, 3]')":                  "ValueError('bad shape <b> [1, 3]')",
	"\x1b[31mrot\xff: Fußgänger":                             "[31mrot?: Fußgänger",
	"401 for https://me:hunter22@api.example/v1?key=abc":     "401 for https://***@api.example/***",
	`KeyError({'api_key': 'sk-1 2', "password": "x", n: 1})`: `KeyError({'api_key': ***, "password": ***, n: 1})`,
	"header Bearer abc.def; HF_TOKEN=hf_123 is refused":      "header Bearer ***; HF_TOKEN=*** is refused",
	"the camera's opensesame":                                "the camera's ***",
	strings.Repeat("é", 600):                                 strings.Repeat("é", 499) + "…",
}

func TestAnotherProgramsMessageIsOneLineWithNoSecret(t *testing.T) {
	for message, want := range foreignMessages {
		if got := Foreign(message, "opensesame"); got != want {
			t.Errorf("%q gives %q, want %q", message, got, want)
		}
	}
}

func FuzzForeign(f *testing.F) {
	for message := range foreignMessages {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		got := Foreign(message)
		isBounded := utf8.RuneCountInString(got) <= maxForeign
		if !isBounded || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("%q gives %q", message, got)
		}
	})
}
