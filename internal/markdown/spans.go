package markdown

import (
	"cmp"
	"slices"
	"strings"
)

// ticks lists where the runs of backticks in a text start, by their length,
// so that finding the end of a code span does not read the text again.
type ticks map[int][]int

func findTicks(s string) ticks {
	t := ticks{}
	for i := 0; i < len(s); i++ {
		if n := runLength(s[i:], '`'); n > 0 {
			t[n] = append(t[n], i)
			i += n
		}
	}
	return t
}

// codeSpan reads the backticks at s[i]. It returns the end of the code span
// that they open, or their own end and false.
func (t ticks) codeSpan(s string, i int) (stop int, ok bool) {
	n := runLength(s[i:], '`')
	next, _ := slices.BinarySearch(t[n], i+n)
	if n > maxTicks || next == len(t[n]) {
		return i + n, false
	}
	return t[n][next] + n, true
}

func runLength(s string, c byte) int {
	n := 0
	for n < len(s) && s[n] == c {
		n++
	}
	return n
}

// An edit replaces a span of a text.
type edit struct {
	span
	with string
}

// apply returns s with the edits made and the text between them passed
// through between. An edit that starts inside another is ignored, apart from
// removing what it covers.
func apply(s string, edits []edit, between func(string) string) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		if e.start >= done {
			out.WriteString(between(s[done:e.start]))
			out.WriteString(e.with)
		}
		done = max(done, e.stop)
	}
	out.WriteString(between(s[done:]))
	return out.String()
}

func unchanged(s string) string { return s }

func isAlnum(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// isEscape reports whether s starts with a backslash that escapes a character.
func isEscape(s string) bool {
	return len(s) > 1 && s[0] == '\\' && '!' <= s[1] && s[1] <= '~' && !isAlnum(s[1])
}
