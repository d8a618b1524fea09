package templates

import (
	"slices"
	"strconv"
	"strings"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/markdown"
)

// Listed is a part as an epic's comments and prompt show it.
type Listed struct {
	engine.Part
	Place int    // from 1
	Needs string // the places of the parts that it waits for
	Room  int    // how many bytes of its text a comment shows
}

// listed shows a session's text whole, since a writer can read it nowhere else.
func listed(e *engine.Epic) (all []Listed) {
	room := 48_000
	for _, p := range e.Parts {
		if room -= len(markdown.Inline(p.Title)); p.Written() {
			room -= len(markdown.Safe(p.Body))
		}
	}
	for i, p := range e.Parts {
		var needs []string
		for _, j := range e.Needs(i) {
			needs = append(needs, strconv.Itoa(j+1))
		}
		one := Listed{Part: p, Place: i + 1, Needs: strings.Join(needs, ", "), Room: max(room/len(e.Parts), 100)}
		if p.Written() {
			one.Room = 40_000
		}
		all = append(all, one)
	}
	return all
}

// Parts is the epic's list.
func (s Story) Parts() []Listed { return listed(s.Epic) }

// Parts is the list that a session is to revise.
func (p Prompt) Parts() []Listed { return listed(p.Epic) }

// NewParts counts those on the list that have no issue yet.
func (s Story) NewParts() int {
	return len(slices.DeleteFunc(slices.Clone(s.Epic.Parts), func(p engine.Part) bool { return p.Number != 0 }))
}

// PartBody is the text of a sub-issue that an epic opens.
func PartBody(s Story, p engine.Part) string {
	return comment("part", struct {
		Story
		Part engine.Part
	}{s, p})
}
