package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/spec"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/internal/workspace"
)

// artifact is a file of the checkout, read as a spec if it is Markdown.
type artifact struct {
	engine.Candidate
	data     []byte
	modified time.Time
}

func (j *job) examine(co *workspace.Checkout, name string) (a artifact, err error) {
	a.Path, a.Fallback = name, spec.IsResultFile(path.Base(name))
	if a.data, a.modified, err = co.ReadFile(name, spec.MaxSize); err != nil {
		return a, err
	}
	a.Print.Hash = digest(a.data)
	parse := spec.Parse
	if a.Fallback {
		parse = spec.ParseResult
	}
	// What is parsed ends up in comments.
	if a.Spec, err = parse([]byte(j.Secrets.String(string(a.data)))); err == nil && a.Spec.Marker != nil {
		a.Print.Marker = digest(fmt.Sprint(*a.Spec.Marker, a.Spec.BlockingCondition))
	}
	return a, err
}

func isPatch(name string) bool { return path.Ext(name) == ".patch" || path.Ext(name) == ".diff" }

// isAside reports whether the skill leaves such a file beside its work. None is committed.
func isAside(name string) bool { return isPatch(name) || spec.IsResultFile(name) }

var intentGap = regexp.MustCompile(`(?i)intent[ _-]gap`)

// artifacts lists the files besides a known spec in which the BMAD skill may
// leave a result: a spec of its own naming, a result file, or a saved patch.
func (j *job) artifacts(co *workspace.Checkout) []string {
	p := j.story.Project
	if p.Skill == "" {
		return nil
	}
	var names []string
	for _, folder := range slices.Compact([]string{p.Artifacts, specFolder(p)}) {
		names = append(names, slices.DeleteFunc(co.ListFiles(folder), func(name string) bool {
			return !isAside(name) && (j.story.Work.Spec != "" || !mayBeSpec(p, name))
		})...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// findings is what a session left in the checkout.
type findings struct {
	candidates []engine.Candidate
	patch      string
	asides     []string // result files and patches, which are never committed
	log        []engine.Entry
}

func (j *job) search(co *workspace.Checkout) findings {
	var f findings
	if name := j.story.Work.Spec; name != "" {
		if file, err := j.examine(co, name); err == nil {
			f.candidates = append(f.candidates, file.Candidate)
		} else {
			f.log = append(f.log, engine.Entry{Kind: "spec-read-failed", Path: name, Reason: err.Error()})
		}
	}
	for _, name := range j.artifacts(co) {
		file, err := j.examine(co, name)
		before, existed := j.story.Session.Before[name]
		if existed && before.Hash == file.Print.Hash {
			continue
		}
		if isAside(name) {
			f.asides = append(f.asides, name)
		}
		if isPatch(name) {
			f.patch = name
		} else if err == nil {
			f.candidates = append(f.candidates, file.Candidate)
		}
	}
	return f
}

// specAmong returns the spec that the skill named, if just one file can be it.
func specAmong(candidates []engine.Candidate, before map[string]engine.Print, reading engine.Reading) string {
	if reading.Status != "" && !reading.File.Fallback {
		return reading.File.Path
	}
	specs := slices.DeleteFunc(slices.Clone(candidates), func(c engine.Candidate) bool { return c.Fallback || !c.Spec.Status.Known() })
	if len(specs) > 1 {
		specs = slices.DeleteFunc(specs, func(c engine.Candidate) bool { return before[c.Path].Hash != "" && c.Spec.Status.Terminal() })
	}
	if len(specs) != 1 {
		return ""
	}
	return specs[0].Path
}

// conclude reads the result of the turn that has ended, gives the session any
// further turns that it is due, and then checkpoints it.
func (j *job) conclude(ctx context.Context) error {
	for co := j.checkout(); ; {
		found := j.search(co)
		reading := j.story.Session.Read(found.candidates, j.story.Project.Policy.Limits.DevContractNudge)
		again := false
		if reading.Status == "" {
			if err := j.decide(ctx, func(s *engine.Story) { s.Record(found.log...); again = s.Again(reading) }); err != nil {
				return err
			}
		}
		if !again {
			// The work is kept however the session ended, in a stop or a shutdown too.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
			defer cancel()
			return j.finish(ctx, co, found, reading)
		}
		if err := j.turn(ctx); err != nil {
			return err
		}
	}
}

func (j *job) finish(ctx context.Context, co *workspace.Checkout, found findings, reading engine.Reading) error {
	s := j.story
	w, outcome, files := s.Work, engine.Outcome{Reading: reading}, map[string][]byte{}
	w.Spec = cmp.Or(w.Spec, specAmong(found.candidates, s.Session.Before, reading))
	if w.Spec == "" && (reading.Status == spec.Done || reading.Status == spec.AwaitingOperator) {
		// Only a result file says so. Given no spec, the skill would not review or fix but begin again.
		w.Spec = ownSpec(s.Project, s.Issue)
		files[w.Spec] = newSpec(&s.Story, reading.Status)
	}
	log := j.mendSpec(co, w.Spec, reading)
	if file, err := j.examine(co, w.Spec); err == nil {
		files[w.Spec], outcome.SpecStatus = file.data, file.Spec.Status
		outcome.Plan = j.Secrets.String(planText(file.data))
	}
	if intentGap.MatchString(reading.File.Spec.BlockingCondition) {
		if patch, _, err := co.ReadFile(found.patch, workspace.MaxChange); err == nil {
			files[found.patch], outcome.Patch = patch, found.patch
		}
	}
	j.readTexts(co, &outcome)

	co.Own = append(co.Own, found.asides...)
	tree, err := co.Snapshot(ctx, w.Head, w.Baseline)
	if w.Unsaved = errors.Is(err, workspace.ErrTooLarge); w.Unsaved {
		return j.checkpoint(ctx, w, func(tx *store.Tx, s *store.Story) error {
			s.TooLarge(err.Error())
			return saveFiles(tx, s.ID, files)
		})
	} else if err != nil {
		return err
	}
	if tree != w.Tree {
		if w, err = j.record(ctx, w, tree); err != nil {
			return err
		}
	}
	outcome.Row = j.row(ctx, tree)
	if outcome.Changed, err = j.differs(ctx, w, w.Baseline); err != nil {
		return err
	}
	if s.Round != nil {
		if outcome.Moved, err = j.moved(ctx, w); err != nil {
			return err
		}
	}
	return j.checkpoint(ctx, w, func(tx *store.Tx, s *store.Story) error {
		s.Record(log...)
		s.Finish(outcome)
		return saveFiles(tx, s.ID, files)
	})
}

// moved reports whether the round has changed anything that calls for a commit.
func (j *job) moved(ctx context.Context, w engine.Work) (bool, error) {
	s := j.story
	if !j.ws.Has(ctx, s.Round.From, w.Baseline) {
		return true, nil // later work has replaced that commit, so the checkpoint lacks it
	}
	changed, err := j.differs(ctx, w, s.Round.From, w.Tip)
	return changed || j.revised(ctx, w, w.Spec, "spec") || j.revised(ctx, w, s.Project.Board, "board"), err
}

// differs reports whether the work differs from any of the commits in more
// than its bookkeeping.
func (j *job) differs(ctx context.Context, w engine.Work, commits ...string) (bool, error) {
	p := j.story.Project
	for _, commit := range slices.Compact(commits) {
		changes, err := j.ws.Changes(ctx, commit, w.Tree)
		if err != nil {
			return false, err
		}
		for _, change := range changes {
			epicNotes, _ := path.Match("epic-*-context.md", strings.TrimPrefix(change.Path, p.Artifacts+"/"))
			if change.Path != w.Spec && change.Path != p.Board && (!epicNotes || p.Skill == "") {
				return true, nil
			}
		}
	}
	return false, nil
}

// revised reports whether the round edited the spec or the board because a
// writer commented on it, or spoke of it by its file's name or by the word.
// Any other change to them is only bookkeeping.
func (j *job) revised(ctx context.Context, w engine.Work, name, word string) bool {
	round := j.story.Round
	mention := regexp.MustCompile(`(?i)\b(` + word + `|` + regexp.QuoteMeta(strings.ToValidUTF8(path.Base(name), "")) + `)\b`)
	about := func(f engine.Feedback) bool {
		return f.Path == name || f.Kind != engine.RedCI && mention.MatchString(f.Text)
	}
	if name == "" || !slices.ContainsFunc(round.Items, about) {
		return false
	}
	text := func(commit string) string {
		data, _ := j.ws.ReadFile(ctx, commit, name) // a missing file reads as empty
		if name == w.Spec {
			found, _ := spec.Parse(data)
			return fmt.Sprint(found.Deferred, strings.TrimSpace(spec.Body(spec.StripMarkers(data))))
		}
		return string(data)
	}
	return text(round.From) != text(w.Tree)
}

// readTexts picks up the description and the thread replies, if the agent wrote them.
func (j *job) readTexts(co *workspace.Checkout, o *engine.Outcome) {
	read := func(name string) string {
		data, _, _ := co.ReadFile(name, 1<<20) // either may be left out
		return strings.TrimSpace(j.Secrets.String(string(data)))
	}
	s := j.story
	if text := read(descriptionFile); s.Project.PullTemplate != "" && text != s.Project.PullTemplate {
		o.Description = markdown.Visible(text)
	}
	if s.Round == nil {
		return
	}
	o.Replies = map[string]string{}
	for _, thread := range s.Round.Threads() {
		id := strconv.FormatInt(thread, 10)
		if text := read(repliesFolder + "/" + id + ".md"); text != "" {
			o.Replies[id] = text
		}
	}
}

// planText is a spec as a person should read it.
func planText(data []byte) string {
	return markdown.Head(markdown.Visible(spec.Body(spec.StripMarkers(data))), 60_000)
}
