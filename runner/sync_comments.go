package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/templates"
)

// conversation is the comments on the issue or on the pull request.
type conversation struct {
	number   int
	comments []github.Comment
}

func commentKey(c github.Comment) string { return fmt.Sprint("comment:", c.ID) }

func (l *look) readConversation(ctx context.Context, number int) error {
	comments, err := l.gh.Comments(ctx, number)
	if err != nil {
		return err
	}
	for _, c := range comments {
		if !l.seen(commentKey(c)) {
			if _, err := l.isWriter(ctx, c.User); err != nil {
				return err
			}
		}
	}
	l.conversations = append(l.conversations, conversation{number, comments})
	return nil
}

// position finds the App's comment with a key; -1 if it is not there.
func (c conversation) position(app github.Info, key string) int {
	return slices.IndexFunc(c.comments, func(m github.Comment) bool { return isOurs(app, m.User, m.Body, key) })
}

// revise keeps the story's notes in step with comments that were edited or deleted.
func (c conversation) revise(s *engine.Story) {
	bodies := map[int64]string{}
	for _, m := range c.comments {
		bodies[m.ID] = m.Body
	}
	s.Issue.Notes = slices.DeleteFunc(s.Issue.Notes, func(n engine.Note) bool { return n.On == c.number && bodies[n.ID] == "" })
	for i, note := range s.Issue.Notes {
		if note.On == c.number {
			s.Issue.Notes[i].Text = markdown.Visible(bodies[note.ID])
		}
	}
}

// said is a comment and where it stands.
type said struct {
	github.Comment
	in    conversation
	index int
}

// applyComments takes in writers' new comments, oldest first: those made
// before a time, or all if it is zero.
func (l *look) applyComments(s *engine.Story, before time.Time, obey bool) (notices []store.Effect) {
	var all []said
	for _, c := range l.conversations {
		for i, m := range c.comments {
			if !m.User.IsBot() && (before.IsZero() || m.CreatedAt.Before(before)) {
				all = append(all, said{m, c, i})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b said) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, m := range all {
		if s.First(commentKey(m.Comment)) && l.writers[m.User.Login] {
			notices = append(notices, l.applyComment(s, m, obey)...)
		}
	}
	return notices
}

func (l *look) applyComment(s *engine.Story, m said, obey bool) []store.Effect {
	note := engine.Note{ID: m.ID, On: m.in.number, By: m.User.Login, Text: markdown.Visible(m.Body)}
	line, addressed := markdown.Command(m.Body)
	command, known := engine.ParseCommand(line)
	switch {
	case known && !obey:
	case known:
		if strings.Contains(strings.TrimSpace(note.Text), "\n") {
			s.Remark(note) // it says more than the command
		}
		// An approval is of the question that its author could see.
		stale := command == engine.Approve && !l.answers(s, m)
		if stale || !s.Obey(command, note.By) {
			return []store.Effect{comment(fmt.Sprint("unheeded:", m.ID), m.in.number, templates.DoesNotApply(command, s.State()))}
		}
	case !markdown.OwnWords(note.Text):
	case l.answers(s, m) && (addressed || l.forUs(note.Text)):
		s.Answer(note)
	case addressed && s.Pull.Number != 0:
		s.Hear(engine.Feedback{Kind: engine.Instruction, By: note.By, Text: note.Text})
	default:
		s.Remark(note)
	}
	return nil
}

// forUs reports whether a comment does not open by addressing someone else.
func (l *look) forUs(text string) bool {
	to := strings.ToLower(strings.TrimSuffix(markdown.Addressee(text), "[bot]"))
	return to == "" || to == "storyloop" || to == strings.ToLower(l.app.Slug)
}

// answers reports whether a comment came after the question that is out.
func (l *look) answers(s *engine.Story, m said) bool {
	if !s.Asking() {
		return false
	}
	if question := m.in.position(l.app, askKey(s)); question >= 0 && question < m.index {
		return true
	}
	// The question is in the other conversation, or was deleted, or was read
	// on the dashboard before it got to GitHub.
	return askedBy(s, m.CreatedAt)
}

// askedBy reports whether the question was out at a time, to GitHub's whole second.
func askedBy(s *engine.Story, at time.Time) bool {
	return s.Asking() && !at.Before(s.Halt.AskedAt.Truncate(time.Second))
}
