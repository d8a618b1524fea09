package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/storyloop/storyloop/internal/agent"
	"github.com/storyloop/storyloop/internal/bmad"
	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/gateway"
	"github.com/storyloop/storyloop/internal/spec"
	"github.com/storyloop/storyloop/internal/workspace"
)

// Where an agent writes the texts that do not fit in the spec.
const (
	descriptionFile = workspace.Ours + "/pull-request.md"
	repliesFolder   = workspace.Ours + "/replies"
)

// maxIssueText is the most of an issue and its comments that a prompt takes.
const maxIssueText = 2 << 20

// sessionNote names the note of which session last ran in the checkout.
const sessionNote = "session"

// session runs an agent in the story's current phase.
func (j *job) session(ctx context.Context) error {
	if err := j.launch(ctx); err != nil {
		if fault, ok := errors.AsType[*overBudget](err); ok {
			return j.decide(ctx, func(s *engine.Story) { s.Suffer(engine.Fault(*fault)) })
		}
		return err
	}
	if err := j.turn(ctx); err != nil {
		return err
	}
	return j.conclude(ctx)
}

// resume takes up a session that a crash cut short. If its checkout is on
// this machine, the result or the work in it still counts.
func (j *job) resume(ctx context.Context) error {
	here := j.holdsLatest()
	err := j.decide(ctx, func(s *engine.Story) {
		if s.Session.Ending == "" || !here {
			s.Session.Ending = engine.CutOff
		}
		if !here {
			s.Finish(engine.Outcome{})
		}
	})
	if err != nil || !here {
		return err
	}
	return j.conclude(ctx)
}

// holdsLatest reports whether the story's latest session ran in this machine's checkout.
func (j *job) holdsLatest() bool { return j.ws.Recall(sessionNote) == strconv.Itoa(j.story.Sessions) }

func (j *job) checkout() *workspace.Checkout {
	co := j.ws.Checkout(j.story.Branch())
	co.Litter = agent.Litter()
	if j.story.Project.Skill != "" {
		co.Own = []string{bmad.UserConfigPath}
	}
	return co
}

// agent returns the agent and model for a role.
func (j *job) agent(role engine.Phase) (*agent.Agent, string, error) {
	name, model := j.story.Project.Policy.AgentFor(role == engine.Review)
	name = cmp.Or(name, j.Config.DefaultAgent)
	a, err := j.Agents[name], errors.New("this machine has no agent of that name")
	if a != nil {
		err = a.Ready()
	}
	if err != nil {
		return nil, "", &halt{Cause: engine.Environment, Reason: fmt.Sprintf("The agent %q cannot run.", name), Evidence: err.Error()}
	}
	return a, model, nil
}

// launch lays out the checkout and records the start of a session.
func (j *job) launch(ctx context.Context) error {
	s, co := j.story, j.checkout()
	size := len(s.Issue.Title) + len(s.Issue.Body)
	for _, note := range s.Issue.Notes {
		size += len(note.Text)
	}
	if size > maxIssueText {
		return &halt{Cause: engine.Environment, Reason: "The issue and its comments are past the limit of 2 MB for a prompt. Delete or shorten some comments."}
	}
	if _, _, err := j.agent(s.Phase); err != nil {
		return err
	}
	if err := j.spender(ctx)(gateway.Usage{}); err != nil {
		return err
	}
	kept := s.Work.Unsaved && j.holdsLatest()
	if !kept {
		if err := j.checkOut(ctx, co, s.Work.Head); err != nil {
			return err
		}
		if err := j.equip(ctx, co); err != nil {
			return err
		}
	}
	if err := j.supply(ctx, co); err != nil {
		return err
	}
	snapshot, log, err := j.readySpec(ctx, co)
	if err != nil {
		return err
	}
	before, err := j.survey(ctx, co)
	if err != nil {
		return err
	}
	if err := errors.Join(j.ws.Fresh(j.ws.Mount("home")), j.ws.Remember(sessionNote, strconv.Itoa(s.Sessions+1))); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return j.decide(ctx, func(s *engine.Story) {
		if s.Work.Unsaved && !kept {
			s.Work.Unsaved = false
			s.Record(engine.Entry{Kind: "work-elsewhere"})
		}
		s.Record(log...)
		s.Launch(snapshot, before)
	})
}

// survey records the artifacts as the session will find them. It deletes the
// result files and patches that earlier sessions left in a folder that git
// ignores: written again with the same words, they would pass for old ones.
func (j *job) survey(ctx context.Context, co *workspace.Checkout) (map[string]engine.Print, error) {
	before, names := map[string]engine.Print{}, j.artifacts(co)
	if len(names) == 0 {
		return before, nil
	}
	entries, err := j.ws.List(ctx, j.story.Work.Head, j.story.Project.Artifacts, specFolder(j.story.Project))
	if err != nil {
		return nil, err
	}
	tracked := map[string]bool{}
	for _, entry := range entries {
		tracked[entry.Path] = true
	}
	root, err := os.OpenRoot(co.Host)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range names {
		if isAside(name) && !tracked[name] && root.Remove(name) == nil {
			continue
		}
		if file, _ := j.examine(co, name); file.Print.Hash != "" {
			before[name] = file.Print
		}
	}
	return before, nil
}

// supply writes the service's own files into the checkout.
func (j *job) supply(ctx context.Context, co *workspace.Checkout) (err error) {
	s := j.story
	files := map[string][]byte{}
	for _, name := range s.Work.Images {
		if files[name], err = j.Store.File(ctx, s.ID, name); err != nil {
			return err
		}
	}
	if s.Project.PullTemplate != "" {
		files[descriptionFile] = []byte(cmp.Or(s.Report.Description, s.Project.PullTemplate))
	}
	if s.Round != nil {
		files[repliesFolder+"/.keep"] = nil
	}
	if s.Project.Skill != "" {
		tree, err := j.ws.Files(ctx, s.Work.Head)
		if err != nil {
			return err
		}
		defer tree.Close()
		if _, err := tree.ReadFile(bmad.UserConfigPath); err != nil {
			files[bmad.UserConfigPath] = bmad.UserConfig(tree)
		}
	}
	for name, data := range files {
		if err := co.WriteFile(name, data); err != nil {
			return err
		}
	}
	return nil
}

// readySpec writes the spec as the session must find it, and returns its snapshot.
func (j *job) readySpec(ctx context.Context, co *workspace.Checkout) (*engine.Snapshot, []engine.Entry, error) {
	s, path := j.story, j.story.Work.Spec
	if path == "" {
		return nil, nil, nil
	}
	data, log, err := j.loadSpec(ctx, co)
	if err != nil {
		return nil, nil, err
	}
	if data, err = launchForm(&s.Story, data); err != nil {
		return nil, nil, fmt.Errorf("readying %s: %w", path, err)
	}
	if err := co.WriteFile(path, data); err != nil {
		return nil, nil, err
	}
	if !strings.HasPrefix(path, workspace.Ours+"/") {
		if err := co.CommitAll(ctx); err != nil {
			return nil, nil, err
		}
	}
	file, err := j.examine(co, path)
	if err != nil {
		return nil, append(log, engine.Entry{Kind: "spec-read-failed", Path: path, Reason: err.Error()}), nil
	}
	return &engine.Snapshot{Path: path, Hash: file.Print.Hash, Status: file.Spec.Status, Modified: file.modified}, log, nil
}

// loadSpec finds the spec's latest readable text: the committed one, which a
// person may have edited, else the checkpoint's, else a new one.
func (j *job) loadSpec(ctx context.Context, co *workspace.Checkout) (data []byte, log []engine.Entry, err error) {
	s, path := j.story, j.story.Work.Spec
	tracked, err := j.ws.List(ctx, s.Work.Head, path)
	if err != nil {
		return nil, nil, err
	}
	if len(tracked) > 0 {
		file, err := j.examine(co, path)
		if err == nil {
			return file.data, nil, nil
		}
		log = append(log, engine.Entry{Kind: "spec-read-failed", Path: path, Reason: err.Error()})
	}
	if data, err = j.Store.File(ctx, s.ID, path); data == nil {
		data = newSpec(&s.Story, spec.ReadyForDev)
	}
	return data, log, err
}

func newSpec(s *engine.Story, status spec.Status) []byte {
	intent := strings.TrimSpace(s.Issue.Body + "\n\n" + s.Project.Guidance)
	return spec.New(s.Issue.Title, cmp.Or(intent, s.Issue.Title), s.Work.Baseline, status)
}

// launchForm strips old results from a spec, adds people's answers to its
// intent, and gives it the status and baseline that the session starts from.
func launchForm(s *engine.Story, data []byte) ([]byte, error) {
	data = spec.ClearFollowup(spec.StripMarkers(data))
	for _, note := range s.Issue.Notes {
		if note.Answers != "" {
			data = spec.AddIntent(data, "Answer from "+note.By, note.Text)
		}
	}
	found, err := spec.Parse(data)
	if err != nil {
		return nil, err
	}
	status := s.LaunchStatus(found)
	if status != found.Status {
		if data, err = spec.SetStatus(data, status); err != nil {
			return nil, err
		}
	}
	if status == spec.Draft || found.Baseline == s.Work.Baseline {
		return data, nil
	}
	return spec.SetBaseline(data, s.Work.Baseline)
}
