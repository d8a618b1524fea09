package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/storyloop/storyloop/internal/board"
	"github.com/storyloop/storyloop/internal/engine"
)

// catchUp takes in what people have pushed to the story's branch.
func (j *job) catchUp(ctx context.Context, w engine.Work, tip, base string) (engine.Work, error) {
	if tip == "" && w.Tip == "" {
		return j.followBase(ctx, w, base)
	}
	if tip == "" || tip == w.Tip || tip == w.Head {
		return w, nil
	}
	if w.Head != w.Tip && j.ws.Twins(ctx, tip, w.Head) {
		w.Head = tip // our own, which GitHub signed just before a crash
		return w, nil
	}
	shared, err := j.ws.MergeBase(ctx, tip, base)
	if err != nil {
		return w, err
	}
	var tree string
	var conflicts []string
	if w.Head == w.Tip && shared != "" {
		// We have nothing unpushed, so the branch is right even if it was rewritten.
		w.Baseline = shared
		tree, err = j.ws.Tree(ctx, tip)
	} else if kept, _ := j.ws.Contains(ctx, tip, cmp.Or(w.Tip, tip)); kept || shared == "" {
		if newer, _ := j.ws.Contains(ctx, shared, w.Baseline); newer {
			w.Baseline = shared // they merged the base in
		}
		tree, conflicts, err = j.merge(ctx, w.Head, tip)
	} else {
		tree, conflicts, err = j.replay(ctx, w, tip)
		w.Baseline = shared
	}
	if err != nil {
		return w, err
	}
	w.Tip, w.Conflicts = tip, slices.Concat(w.Conflicts, conflicts)
	return j.record(ctx, w, tree)
}

// followBase moves work that was never pushed onto a base whose history was
// rewritten, so that our branch does not bring the old history back.
func (j *job) followBase(ctx context.Context, w engine.Work, base string) (engine.Work, error) {
	if kept, err := j.ws.Contains(ctx, base, w.Baseline); err != nil || kept {
		return w, err
	}
	tree, conflicts, err := j.replay(ctx, w, base)
	if err != nil {
		return w, err
	}
	w.Baseline, w.Conflicts = base, slices.Concat(w.Conflicts, conflicts)
	return j.record(ctx, w, tree)
}

// replay applies our unpushed change to a commit that a force-push made. A
// plain merge would take what was removed for our addition, and bring it back.
// So the commit's files are put on what we built on, and that is merged.
func (j *job) replay(ctx context.Context, w engine.Work, onto string) (tree string, conflicts []string, err error) {
	parents, err := j.parents(ctx, w)
	if err != nil {
		return "", nil, err
	}
	if tree, err = j.ws.Tree(ctx, onto); err != nil {
		return "", nil, err
	}
	theirs, err := j.newCommit(ctx, tree, parents)
	if err != nil {
		return "", nil, err
	}
	return j.merge(ctx, w.Head, theirs)
}

// mergeBase merges the base branch into the work. Unless it must, it does
// nothing where that would conflict.
func (j *job) mergeBase(ctx context.Context, w engine.Work, base string, must bool) (engine.Work, error) {
	if base == w.Baseline || len(w.Conflicts) > 0 {
		return w, nil
	}
	tree, conflicts, err := j.merge(ctx, w.Head, base)
	if err != nil || len(conflicts) > 0 && !must {
		return w, err
	}
	w.Baseline, w.Conflicts = base, conflicts
	return j.record(ctx, w, tree)
}

// merge merges two commits, and settles a conflict in the board's rows itself.
func (j *job) merge(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	path := j.story.Project.Board
	if tree, conflicts, err = j.ws.Merge(ctx, ours, theirs); err != nil || !slices.Contains(conflicts, path) {
		return tree, conflicts, err
	}
	ancestor, err := j.ws.MergeBase(ctx, ours, theirs)
	if err != nil {
		return "", nil, err
	}
	var sides [3][]byte
	for i, commit := range []string{ancestor, ours, theirs} {
		if sides[i], err = j.ws.ReadFile(ctx, commit, path); err != nil {
			return tree, conflicts, nil // one side has no board, which is for the agent to settle
		}
	}
	settled, ok := board.Merge(sides[0], sides[1], sides[2])
	if !ok {
		return tree, conflicts, nil
	}
	tree, err = j.ws.Edit(ctx, tree, path, settled)
	return tree, slices.DeleteFunc(conflicts, func(p string) bool { return p == path }), err
}
