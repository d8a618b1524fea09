package markdown

import (
	"regexp"
	"strings"
)

// zeroWidthSpace is how an @ is parted from a name without a visible change.
const zeroWidthSpace = "\u200b"

// Safe returns an agent's Markdown, still readable, but unable to mention
// anyone, close an issue, load an image, hold HTML, define a link, make a
// heading above level three or leave a fence open. Code stays as written.
// The result is one or more blocks: put blank lines around it.
func Safe(s string) string {
	s = strings.TrimRight(printable(s), " \t\n")
	s = s[strings.LastIndexByte(s[:len(s)-len(strings.TrimLeft(s, " \t\n"))], '\n')+1:]
	d := parse(s, false)
	var edits []edit
	keep := func(code span, before string) { edits = append(edits, edit{code, before + d.text(code)}) }
	for _, b := range d.blocks {
		switch {
		case d.ambiguous(b):
			return Block("text", s)
		case b.fence != span{}:
			keep(b.fence, "")
			keep(span{b.info.stop, b.stop}, "")
		case b.kind == codeBlock:
			keep(b.span, "")
		default:
			if n := b.hashes.stop - b.hashes.start; n == 1 || n == 2 {
				edits = append(edits, edit{b.hashes, "###"})
			}
			runs, _ := d.runs(b)
			for _, run := range runs {
				d.codeSpans(run, keep)
			}
			if b.underline != (span{}) {
				// A rule ends the paragraph just as the underline did.
				edits = append(edits, edit{b.underline, "***"})
			}
		}
	}
	out := apply(s, edits, safeProse) + d.closer()
	if strings.HasPrefix(out, " ") || strings.HasPrefix(out, "\t") {
		// Indented code would be live text in a list that came before it.
		return zeroWidthSpace + "\n\n" + out
	}
	return out
}

var startsItem = regexp.MustCompile(`^(?:[-+*]|\d+[.)])(?:\s|$)`)

// ambiguous reports whether GitHub may end b elsewhere than we do, and so
// disagree about what is code from there on.
func (d document) ambiguous(b *block) bool {
	if b.tooDeep || b.fence.stop-b.fence.start > maxFence {
		return true
	}
	if b.kind != textBlock {
		return false
	}
	rule := d.rule(b)
	if rule == 0 {
		return false
	}
	// A table ends at lines that would continue a paragraph.
	prefix := func(line span) string { return d.src[d.lineStart(line.start):line.start] }
	want := prefix(b.lines[rule])
	for _, row := range b.lines[rule+1:] {
		if prefix(row) != want || startsItem.MatchString(d.text(row)) {
			return true
		}
	}
	return false
}

// codeSpans calls keep for each code span in run, with the text that must go
// before it for GitHub to see it as one.
func (d document) codeSpans(run span, keep func(code span, before string)) {
	s := d.text(run)
	if !strings.Contains(s, "`") {
		return
	}
	t := findTicks(s)
	inURL := false
	for i := 0; i < len(s); i++ {
		switch {
		case isEscape(s[i:]):
			i++
		case s[i] == ' ' || s[i] == '\t' || s[i] == '\n':
			inURL = false
		case strings.HasPrefix(s[i:], "://") || strings.HasPrefix(s[i:], "www."):
			inURL = true
		case s[i] == '`':
			stop, ok := t.codeSpan(s, i)
			if ok {
				before := ""
				if inURL { // a bare URL would swallow the opening backticks
					before, inURL = " ", false
				}
				keep(span{run.start + i, run.start + stop}, before)
			}
			i = stop - 1
		}
	}
}

var (
	// Link targets are kept only in forms that can hold no code and no HTML.
	plainTarget   = regexp.MustCompile("^\\((?:[^\\s()<`\\\\]|\\([^\\s()<`\\\\]*\\))*(?: \"[^\"\\n()<`\\\\]*\")?\\)")
	plainAutolink = regexp.MustCompile(`^<https?://[\w./:?=#%+~-]+>`)
	entity        = regexp.MustCompile(`^&#?[0-9A-Za-z]{1,32};`)
	plainEntity   = regexp.MustCompile(`^&(?:amp|lt|gt|quot);`)
)

// safeProse disarms text that is outside code.
func safeProse(s string) string {
	s = keepOpen(s)
	var out strings.Builder
	inURL := false
	for i := 0; i < len(s); i++ {
		c, rest := s[i], s[i:]
		afterBracket := i > 0 && s[i-1] == ']'
		switch {
		case c == ' ' || c == '\t' || c == '\n':
			inURL = false
			out.WriteByte(c)
		case strings.HasPrefix(rest, `\<`) || strings.HasPrefix(rest, `\@`):
			// The next character gets a stronger escape than this one.
		case isEscape(rest):
			out.WriteString(rest[:2])
			i++
		case c == '<' && !plainAutolink.MatchString(rest):
			out.WriteString("&lt;")
		case c == '&' && entity.MatchString(rest) && !plainEntity.MatchString(rest):
			out.WriteString("&amp;") // an entity could spell @ or a closing keyword
		case c == '@' && mayMention(s, i) && inURL:
			out.WriteString("%40")
		case c == '@' && mayMention(s, i):
			out.WriteString("@" + zeroWidthSpace)
		case c == '`', strings.HasPrefix(rest, "!["), afterBracket && c == ':',
			afterBracket && c == '(' && !plainTarget.MatchString(rest):
			out.WriteString(`\` + rest[:1])
		default:
			inURL = inURL || strings.HasPrefix(rest, "://")
			out.WriteByte(c)
		}
	}
	return out.String()
}

var dottedName = regexp.MustCompile(`^@[0-9A-Za-z]+\.[0-9A-Za-z]`)

// mayMention reports whether the @ at s[i] could start a mention. One before a
// space cannot, nor one inside a mail address or a name such as left-pad@1.3.
func mayMention(s string, i int) bool {
	if next := s[i+1:]; strings.HasPrefix(next, " ") || strings.HasPrefix(next, zeroWidthSpace) {
		return false
	}
	return i == 0 || !isAlnum(s[i-1]) || !dottedName.MatchString(s[i:])
}

var closing = regexp.MustCompile(`(?i)(close[sd]?|fix(?:e[sd])?|resolve[sd]?)` +
	`(?:[\s\pZ:>]*#\d|[\s\pZ:>]+(?:gh-\d|[\w.-]+(?:/[\w.-]+)?#\d|(?:[^\]\n]{0,40}\]\(|<)?[\w.:/-]+/(?:issues|pull)/\d))`)

// keepOpen turns "fixes #1" into "fixes issue #1", which reads and links the
// same but is no closing keyword to GitHub, in Markdown or in a commit message.
func keepOpen(s string) string {
	if !strings.ContainsAny(s, "0123456789") {
		return s
	}
	// Marks that vanish when rendered could hide a keyword from the pattern.
	var bare []byte
	var offsets []int
	for i := range len(s) {
		if !strings.ContainsRune(`*_~\[`, rune(s[i])) {
			bare, offsets = append(bare, s[i]), append(offsets, i)
		}
	}
	var edits []edit
	for at := 0; ; {
		m := closing.FindSubmatchIndex(bare[at:])
		if m == nil {
			return apply(s, edits, unchanged)
		}
		start, stop := offsets[at+m[2]], offsets[at+m[3]-1]+1
		if start == 0 || !isAlnum(s[start-1]) { // not the end of "prefix"
			edits = append(edits, edit{span{stop, stop}, " issue"})
		}
		at += m[3]
	}
}
