package board

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/storyloop/storyloop/internal/markdown"
)

const (
	dress     = "[*_`\"']*" // emphasis and quotation marks
	idAndRest = `\[?` + dress + `(?:story +)?([\pL\pN]+(?:[-._][\pL\pN]+)*)` + dress + `(.*)$`
)

var (
	bodyLine  = regexp.MustCompile(`(?i)^[*_]*story(?:[ _-]?(?:id|key))?[*_]* *[:：][*_]* *` + idAndRest)
	titleLine = regexp.MustCompile(`(?i)^[\[(*]*story(?: *[:：] *|[ -]+)` + idAndRest)
	numbered  = regexp.MustCompile(`^[\pL\pN]+[-.]\d`)
	setApart  = regexp.MustCompile(`^(?: *$|\.(?: |$)| *[:：()\]|<–—]| +-)`)
)

// Reference returns the story id that an issue names, as it was typed: from a
// body line such as "Story: 2-6a", else from a title that starts "Story 2.6a".
// Code, quotes and comments are not searched. It is empty if there is none.
func Reference(title, body string) string {
	for _, line := range proseLines(strings.TrimPrefix(body, bom)) {
		if id := matchID(bodyLine, line); id != "" {
			return id
		}
	}
	return matchID(titleLine, title)
}

// matchID tells an id from the first word of a sentence: it has a digit, and is
// either numbered like "2.6" or set apart from what follows.
func matchID(pattern *regexp.Regexp, line string) string {
	m := pattern.FindStringSubmatch(strings.Join(strings.Fields(line), " "))
	if m == nil || !strings.ContainsAny(m[1], "0123456789") {
		return ""
	}
	if numbered.MatchString(m[1]) || setApart.MatchString(m[2]) {
		return m[1]
	}
	return ""
}

// proseLines returns the lines of a body's paragraphs and headings.
func proseLines(body string) []string {
	var source []byte
	for _, line := range markdown.Lines(body) {
		// Nesting costs the parser quadratic time, and no reference is this deep.
		if depth := len(line) - len(strings.TrimLeft(line, " \t>-+*.)0123456789")); depth > 40 {
			line = line[:40]
		}
		source = append(append(source, strings.TrimRight(line, "\r\n")...), '\n')
	}
	blocks := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...))
	var lines []string
	var visit func(ast.Node)
	visit = func(n ast.Node) {
		switch n.Kind() {
		case ast.KindParagraph, ast.KindTextBlock, ast.KindHeading:
			for i := range n.Lines().Len() {
				segment := n.Lines().At(i)
				lines = append(lines, string(segment.Value(source)))
			}
		case ast.KindDocument, ast.KindList, ast.KindListItem:
			for child := n.FirstChild(); child != nil; child = child.NextSibling() {
				visit(child)
			}
		}
	}
	visit(blocks.Parse(text.NewReader(source)))
	return lines
}
