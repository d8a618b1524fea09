package templates

import "strings"

// UnknownCommand answers a "/storyloop" that is followed by no known word.
func UnknownCommand(word string) string {
	return comment("unknown-command", strings.TrimSpace("/storyloop "+word))
}
