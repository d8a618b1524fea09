package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/spec"
	"github.com/storyloop/storyloop/internal/workspace"
)

// row reads the story's status on the board in a tree; "" if it cannot.
func (j *job) row(ctx context.Context, tree string) board.Status {
	p := j.story.Project
	if p.Row == "" {
		return ""
	}
	data, err := j.ws.ReadFile(ctx, tree, p.Board)
	if err != nil {
		return ""
	}
	rows, err := board.Parse(data)
	if err != nil {
		return ""
	}
	status, _ := rows.Status(p.Row)
	return status
}

// markRow advances the story's row. After a sign-off it also sets a committed
// spec to done, so that the two agree.
func (j *job) markRow(ctx context.Context) error {
	s := j.story
	w, tree := s.Work, s.Work.Tree
	data, err := j.ws.ReadFile(ctx, tree, s.Project.Board)
	if err == nil {
		data, err = board.Advance(data, s.Project.Row, s.Mark)
	}
	if err != nil && s.Report.SignedOffBy == "" {
		return &halt{Cause: engine.Question, Reason: "The story's row on the board cannot be advanced.", Words: fmt.Sprintf(
			"The row for %s cannot be advanced, because the work so far left %s like this: %s",
			markdown.Span(s.Project.Row), markdown.Span(s.Project.Board), markdown.Inline(err.Error()))}
	}
	if err == nil {
		if tree, err = j.ws.Edit(ctx, tree, s.Project.Board, data); err != nil {
			return err
		}
	}
	if text, err := j.ws.ReadFile(ctx, tree, w.Spec); err == nil && s.Report.SignedOffBy != "" {
		if text, err = spec.SetStatus(text, spec.Done); err == nil {
			if tree, err = j.ws.Edit(ctx, tree, w.Spec, text); err != nil {
				return err
			}
		}
	}
	if tree != w.Tree {
		if w, err = j.record(ctx, w, tree); err != nil {
			return err
		}
	}
	got := j.row(ctx, tree)
	return j.checkpoint(ctx, w, only(func(s *engine.Story) { s.Marked(got) }))
}

// restorePatch puts back the change that BMAD set aside at an intent gap.
func (j *job) restorePatch(ctx context.Context) error {
	s := j.story
	patch, err := j.Store.File(ctx, s.ID, s.Patch)
	if err != nil {
		return err
	}
	tree, err := j.ws.Apply(ctx, s.Work.Tree, patch, s.Work.Spec, s.Project.Board)
	if errors.Is(err, workspace.ErrPatch) {
		return j.decide(ctx, func(s *engine.Story) { s.PatchFailed(err.Error()) })
	} else if err != nil {
		return err
	}
	w, err := j.record(ctx, s.Work, tree)
	if err != nil {
		return err
	}
	return j.checkpoint(ctx, w, only(func(s *engine.Story) {
		s.Record(engine.Entry{Kind: "patch-restored", Path: s.Patch})
		s.Patch = ""
	}))
}
