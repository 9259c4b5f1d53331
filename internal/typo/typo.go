// Package typo finds the name that a misspelt one stands for.
package typo

import (
	"fmt"
	"strings"
)

const (
	longestName  = 64 // bounds the time that Distance takes
	shortestPart = 3
)

// Suggest says what to write instead of a name that is not among the valid ones. It never repeats the wrong one.
func Suggest(wrong string, valid []string) string {
	if len(valid) == 0 {
		return "none is defined"
	}
	return Nearest(wrong, valid, "write one of "+strings.Join(valid, ", "))
}

// Nearest is Suggest with other advice in place of the list: for names that are too many, or that a user has written.
func Nearest(wrong string, valid []string, otherwise string) string {
	wrong = strings.ToLower(wrong)
	best, bestDistance := "", max(2, len(wrong)/3)+1
	for _, name := range valid {
		if len(wrong) > longestName || len(name) > longestName {
			continue
		}
		distance := Distance(wrong, strings.ToLower(name))
		isPart := strings.Contains(name, wrong) || strings.Contains(wrong, name)
		if isPart && min(len(wrong), len(name)) >= shortestPart {
			distance = min(distance, 2)
		}
		if distance < bestDistance && distance < len(name) {
			best, bestDistance = name, distance
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return otherwise
}

// Distance counts the letters that must be added, removed, changed or swapped with the next to make a into b.
func Distance(a, b string) int {
	// Each row holds the distances from one prefix of a to every prefix of b.
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j], old[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = old[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
