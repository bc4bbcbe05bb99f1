package file

import (
	"fmt"
	"strings"

	"github.com/http-activator/activator/routes"
)

var wordBreaks = strings.NewReplacer("-", "", "_", "", " ", "")

// suggest returns the remedy for a key that is not one of the known.
func (r *reader) suggest(name string, known []string) string {
	if key, _, glued := strings.Cut(name, ":"); glued {
		return fmt.Sprintf("put a space after %q", key+":")
	}
	if place := r.placeOf(name); place != "" {
		return "move it " + place
	}
	if meant, ok := closest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "remove it, or use one of " + strings.Join(known, ", ")
}

// placeOf says where a key belongs that is right but for its indentation.
func (r *reader) placeOf(name string) string {
	var places []string
	for _, global := range r.options.Globals {
		if section, key, nested := strings.Cut(global.Key, "."); nested && key == name {
			places = append(places, "under "+section)
		} else if global.Key == name {
			places = append(places, "to the top level")
		}
	}
	for _, setting := range routes.Settings() {
		if setting.Key == name {
			places = append(places, "under defaults or a service")
		}
	}
	switch name {
	case "command", "stopTimeout":
		places = append(places, "under a service's process")
	case "up", "down":
		places = append(places, "under a service's exec")
	case "dir", "env":
		places = append(places, "under a service's process or exec")
	case "hosts", "paths", "endpoints", "readiness", "process", "exec", "kubernetes":
		places = append(places, "into an entry under services, in line with its name")
	}
	return strings.Join(places, ", or ")
}

// closest returns the known word that a typing slip may have made this one from.
func closest(word string, known []string) (best string, ok bool) {
	word = wordBreaks.Replace(strings.ToLower(word))
	allowed := min(len(word)/3, 3)
	for _, candidate := range known {
		if slips := editDistance(word, wordBreaks.Replace(strings.ToLower(candidate))); slips <= allowed {
			best, ok, allowed = candidate, true, slips-1
		}
	}
	return best, ok
}

// editDistance counts the insertions, deletions, changes and swaps between two words.
func editDistance(a, b string) int {
	var older, previous []int
	for i := 0; i <= len(a); i++ {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = previous[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(older[j-2], previous[j], row[j-1])
			default:
				row[j] = 1 + min(previous[j-1], previous[j], row[j-1])
			}
		}
		older, previous = previous, row
	}
	return previous[len(b)]
}
