package runner

import (
	"context"
	"fmt"
	"regexp"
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
	noted := map[int64]string{}
	if l.story != nil {
		for _, note := range l.story.Issue.Notes {
			noted[note.ID] = note.Text
		}
	}
	for _, c := range comments {
		if text, ok := noted[c.ID]; !l.seen(commentKey(c)) || ok && text != l.visible(c.Body) {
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

// revise keeps the story's notes in step with comments that were deleted, or
// edited by an author who is still a writer.
func (l *look) revise(s *engine.Story, c conversation) {
	bodies := map[int64]string{}
	for _, m := range c.comments {
		bodies[m.ID] = m.Body
	}
	s.Issue.Notes = slices.DeleteFunc(s.Issue.Notes, func(n engine.Note) bool { return n.On == c.number && bodies[n.ID] == "" })
	for i, note := range s.Issue.Notes {
		if note.On == c.number && l.writers[note.By] {
			s.Issue.Notes[i].Text = l.visible(bodies[note.ID])
		}
	}
	s.Revised()
}

// said is a comment and where it stands.
type said struct {
	github.Comment
	on int // the issue or pull request
}

// applyComments takes in writers' new comments, oldest first: those made
// before a time, or all if it is zero.
func (l *look) applyComments(s *engine.Story, before time.Time, obey bool) (notices []store.Effect) {
	var all []said
	for _, c := range l.conversations {
		for _, m := range c.comments {
			if !m.User.IsBot() && (before.IsZero() || m.CreatedAt.Before(before)) {
				all = append(all, said{m, c.number})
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

// mistyped matches a comment that has the form of a command and no more.
var mistyped = regexp.MustCompile(`(?i)^\s*/storyloop( +\S+)?\s*$`)

func (l *look) applyComment(s *engine.Story, m said, obey bool) []store.Effect {
	note := engine.Note{ID: m.ID, On: m.on, By: m.User.Login, Text: l.visible(m.Body)}
	line, addressed := markdown.Command(m.Body)
	command, known := engine.ParseCommand(line)
	switch {
	case known && !obey:
	case known:
		if strings.Contains(strings.TrimSpace(note.Text), "\n") {
			s.Remark(note) // it says more than the command
		}
		if command == engine.Approve && !l.mayApprove(s, m) || !s.Obey(command, note.By) {
			return []store.Effect{comment(fmt.Sprint("unheeded:", m.ID), m.on, templates.DoesNotApply(command, s.State()))}
		}
	case m.on == s.Issue.Number && mistyped.MatchString(note.Text):
		if obey {
			return []store.Effect{comment(fmt.Sprint("unheeded:", m.ID), m.on, templates.UnknownCommand(line))}
		}
	case strings.TrimSpace(note.Text) == "":
	case !markdown.OwnWords(note.Text):
		s.Remark(note) // a quote alone answers nothing, but is how a writer passes on an outsider's words
	case l.answers(s, m) && (addressed || l.forUs(note.Text)):
		s.Answer(note)
	case addressed && s.Pull.Number != 0:
		s.Instruct(note)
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
	if !s.Asking() || s.Seen[earlierKey(m.Comment)] {
		return false
	}
	// The question may have been deleted, or read on the dashboard before it got to GitHub.
	return l.followsQuestion(s, m) || askedBy(s, m.CreatedAt)
}

// mayApprove reports whether a comment's author could see what it would
// approve. For a protected change, only the posted diff is proof of that.
func (l *look) mayApprove(s *engine.Story, m said) bool {
	return l.answers(s, m) && (s.Halt.Cause != engine.Protected || l.followsQuestion(s, m))
}

// followsQuestion goes by ids, which grow across conversations.
func (l *look) followsQuestion(s *engine.Story, m said) bool {
	return slices.ContainsFunc(l.conversations, func(c conversation) bool {
		i := c.position(l.app, askKey(s))
		return i >= 0 && c.comments[i].ID < m.ID
	})
}

func earlierKey(c github.Comment) string { return fmt.Sprint("earlier:", c.ID) }

// markEarlierComments is called just before a question is asked. GitHub's
// times are whole seconds, so they cannot tell a remark that no sync has read
// yet from a quick answer. If GitHub is slow the question goes out regardless.
func (j *job) markEarlierComments(ctx context.Context) {
	reading, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var earlier []github.Comment
	for _, number := range []int{j.story.Issue.Number, j.story.Pull.Number} {
		if number != 0 {
			comments, _ := j.github(j.story.Repo).Comments(reading, number)
			earlier = append(earlier, comments...)
		}
	}
	_ = j.decide(ctx, func(s *engine.Story) { // the caller's own commit meets the same failure
		for _, c := range earlier {
			if !c.User.IsBot() && !s.Seen[commentKey(c)] {
				s.First(earlierKey(c))
			}
		}
	})
}

// askedBy reports whether the question was out at a time, to GitHub's whole second.
func askedBy(s *engine.Story, at time.Time) bool {
	return s.Asking() && !at.Before(s.Halt.AskedAt.Truncate(time.Second))
}
