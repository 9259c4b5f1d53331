package strict

import (
	"fmt"
	"strings"
)

// Suggest says what to write instead of a name that is not among the valid ones.
func Suggest(wrong string, valid []string) string {
	if len(valid) == 0 {
		return "none is defined"
	}
	wrong = strings.ToLower(wrong)
	const longestName = 64
	best, bestDistance := "", max(2, len(wrong)/3)+1
	for _, name := range valid {
		if len(wrong) > longestName || len(name) > longestName {
			continue
		}
		distance := editDistance(wrong, strings.ToLower(name))
		if len(wrong) >= 3 && len(name) >= 3 && (strings.Contains(name, wrong) || strings.Contains(wrong, name)) {
			distance = min(distance, 2)
		}
		if distance < bestDistance && distance < len(name) {
			best, bestDistance = name, distance
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "write one of " + strings.Join(valid, ", ")
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
