package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/github"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/internal/workflow"
	"github.com/storyloop/storyloop/internal/workspace"
	"github.com/storyloop/storyloop/templates"
)

// branches is where the base and the story's branch are on GitHub; "" if gone.
type branches struct {
	origin
	base, tip string
}

// pull fetches both branches, and takes in what people have pushed to the story's.
func (j *job) pull(ctx context.Context, from origin) (branches, error) {
	w := j.story.Work
	commits, err := j.ws.Fetch(ctx, from.remote, w.Base, j.story.Branch())
	if err != nil {
		return branches{}, err
	}
	b := branches{from, commits[0], commits[1]}
	base := b.base
	if base == "" {
		base = w.Baseline
	}
	if w, err = j.catchUp(ctx, w, b.tip, base); err != nil || w.Tip == j.story.Work.Tip {
		return b, err
	}
	return b, j.checkpoint(ctx, w, only(func(s *engine.Story) { s.Record(engine.Entry{Kind: "branch-merged", Commit: w.Tip}) }))
}

// push puts Head on the story's branch, if nothing in it forbids that.
//
// Head was stored under the lease before now, and a push is never forced. So a
// machine that wakes from a pause here can only repeat the push that its
// successor makes.
func (j *job) push(ctx context.Context, b branches) error {
	w := j.story.Work
	if b.tip == w.Head {
		return nil
	}
	if err := j.screen(ctx, b.base); err != nil {
		return err
	}
	sign, err := b.WantsSignatures(ctx, w.Base)
	if err != nil {
		return err
	}
	if err := j.mayGoOn(ctx); err != nil {
		return err
	}
	if sign && w.Head != w.Tip {
		return j.pushSigned(ctx, b)
	}
	err = j.ws.Push(ctx, b.remote, w.Head, j.story.Branch())
	refused, ok := errors.AsType[*workspace.RemoteError](err)
	switch {
	case ok && refused.WantsSignature():
		return j.pushSigned(ctx, b)
	case ok && refused.Rejected():
		return pushRefused(err)
	default:
		return err
	}
}

// mayGoOn checks, just before a write to GitHub, that the story is still ours
// and still wanted.
func (j *job) mayGoOn(ctx context.Context) error {
	if err := j.decide(ctx, func(*engine.Story) {}); err != nil || !j.story.Interrupted() {
		return err
	}
	return errInterrupted
}

func pushRefused(err error) error {
	return &halt{Cause: engine.PushRefused, Reason: "GitHub refused the push.", Evidence: err.Error()}
}

// pushSigned makes the same commit through the API, where GitHub signs it.
func (j *job) pushSigned(ctx context.Context, b branches) error {
	w := j.story.Work
	commit, err := j.remake(ctx, b.Repo)
	if err == nil {
		if err = j.mayGoOn(ctx); err == nil {
			err = b.SetBranch(ctx, j.story.Branch(), commit, b.tip != "")
		}
	}
	if github.Refused(err) {
		return pushRefused(err)
	} else if err != nil {
		return err
	}
	if err := j.ws.FetchCommit(ctx, b.remote, commit); err != nil {
		return err
	}
	w.Head = commit
	return j.checkpoint(ctx, w, func(*store.Tx, *store.Story) error { return nil })
}

func (j *job) remake(ctx context.Context, gh *github.Repo) (string, error) {
	w := j.story.Work
	parents, err := j.parents(ctx, w)
	if err != nil {
		return "", err
	}
	// Against the last parent, a merge uploads the story's change and not the base's.
	from, err := j.ws.Tree(ctx, parents[len(parents)-1])
	if err != nil {
		return "", err
	}
	changes, err := j.ws.Changes(ctx, from, w.Tree)
	if err != nil {
		return "", err
	}
	var entries []github.TreeEntry
	for _, change := range changes {
		entry := github.TreeEntry{Path: change.Path, Mode: change.Mode, Type: "blob", SHA: &change.Object}
		switch change.Mode {
		case workspace.ModeAbsent:
			entry.Mode, entry.SHA = "100644", nil
		case workspace.ModeSubmodule:
			entry.Type = "commit"
		default:
			content, err := j.ws.Blob(ctx, change.Object)
			if err == nil {
				err = gh.CreateBlob(ctx, content)
			}
			if err != nil {
				return "", err
			}
		}
		entries = append(entries, entry)
	}
	tree, err := gh.CreateTree(ctx, from, entries)
	if err != nil {
		return "", err
	}
	if tree != w.Tree {
		return "", fmt.Errorf("GitHub made the tree %s, not the checked tree %s", tree, w.Tree)
	}
	return gh.CreateCommit(ctx, j.message(), tree, parents)
}

// screen returns a halt if the unpushed work holds a secret, or is protected
// and not yet approved.
func (j *job) screen(ctx context.Context, base string) error {
	s, w := j.story, j.story.Work
	var leaks bool
	err := j.ws.Scan(ctx, func(r io.Reader) (err error) {
		leaks, err = j.Secrets.Found(r)
		return err
	}, w.Head, w.Baseline, w.Tip)
	if err != nil {
		return err
	}
	if leaks {
		return &halt{Cause: engine.Unpushable, Reason: "The change contains one of the service's secrets, so it will never be pushed as it is. The operator should replace that secret."}
	}
	changes, err := j.unpushed(ctx)
	if err != nil {
		return err
	}
	reason := "Someone without write access wrote this issue, and the repository's workflows would give their secrets to the pushed code."
	if exposed, err := j.exposesSecrets(ctx, base); err != nil {
		return err
	} else if !exposed {
		reason = "The change touches protected paths."
		changes = slices.DeleteFunc(changes, func(e workspace.Entry) bool { return !s.Project.Policy.Protects(e.Path) })
	}
	sum := digest(fmt.Sprintf("%q", changes))
	if len(changes) == 0 || sum == s.Approved {
		return nil
	}
	var paths []string
	for _, change := range changes[:min(len(changes), 1000)] {
		paths = append(paths, change.Path)
	}
	diff, whole, err := j.ws.Diff(ctx, w.Baseline, w.Head, templates.MaxDiff, paths...)
	if err != nil {
		return err
	}
	if !whole || len(paths) < len(changes) {
		reason += fmt.Sprintf(" The diff of its %d files is too long for a comment, so this is only its start: read the rest on the dashboard before you approve.", len(changes))
	}
	return &halt{Cause: engine.Protected, Reason: reason, Evidence: diff, Digest: sum}
}

// unpushed lists the story's own changes that are not on its branch yet.
func (j *job) unpushed(ctx context.Context) ([]workspace.Entry, error) {
	w := j.story.Work
	changes, err := j.ws.Changes(ctx, w.Baseline, w.Head)
	if err != nil || w.Tip == "" {
		return changes, err
	}
	sinceTip, err := j.ws.Changes(ctx, w.Tip, w.Head)
	fresh := map[string]bool{}
	for _, change := range sinceTip {
		fresh[change.Path] = true
	}
	return slices.DeleteFunc(changes, func(e workspace.Entry) bool { return !fresh[e.Path] }), err
}

// exposesSecrets reports whether an outsider's story would run in CI with the
// repository's secrets. A push runs the branch's workflows, and a pull request
// those of the base as it is now.
func (j *job) exposesSecrets(ctx context.Context, base string) (bool, error) {
	if !j.story.Issue.Outsider {
		return false, nil
	}
	for _, commit := range []string{j.story.Work.Head, base} {
		if commit == "" {
			continue
		}
		files, err := j.ws.List(ctx, commit, workflow.Dir)
		if err != nil {
			return false, err
		}
		for _, file := range slices.DeleteFunc(files, func(e workspace.Entry) bool { return !e.Regular() }) {
			data, err := j.ws.Blob(ctx, file.Object)
			if err != nil || workflow.IsWorkflow(file.Path) && workflow.Exposes(data, j.story.Branch()) {
				return err == nil, err
			}
		}
	}
	return false, nil
}
