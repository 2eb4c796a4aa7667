package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Unknown is the error for a word that is none of the known ones, of which there is at least one. It suggests
// the nearest.
func Unknown(what, word string, known []string) error {
	lower := strings.ToLower(word)
	remoteness := func(candidate string) float64 {
		distance := float64(editDistance(lower, candidate))
		// Part of a name, such as "threshold", is nearer to it than its length suggests.
		if len(lower) > 2 && strings.Contains(candidate, lower) {
			return 1 + distance/float64(len(candidate))
		}
		return distance
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(remoteness(a), remoteness(b)) })
	return fmt.Errorf("unknown %s %q; the nearest is %q", what, word, nearest)
}

// editDistance counts the insertions, deletions and replacements that turn a into b.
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
