package typo

import "testing"

func TestDistance(t *testing.T) {
	for pair, want := range map[[2]string]int{
		{"", "end"}: 3, {"end", "end"}: 0, {"edn", "end"}: 1, {"lable", "label"}: 1, {"strt", "start"}: 1,
		{"gender", "end"}: 3, {"kitten", "sitting"}: 3, {"badc", "abcd"}: 2,
	} {
		if there, back := Distance(pair[0], pair[1]), Distance(pair[1], pair[0]); there != want || back != want {
			t.Errorf("%q: got %d and %d, want %d", pair, there, back, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	for wrong, want := range map[string]string{
		"REZISE":  `did you mean "resize"?`,
		"letter":  `did you mean "letterbox"?`,
		"sharpen": "write one of resize, letterbox",
	} {
		if got := Suggest(wrong, []string{"resize", "letterbox"}); got != want {
			t.Errorf("%s: got %s", wrong, got)
		}
	}
}
