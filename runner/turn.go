package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/storyloop/storyloop/internal/agent"
	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/gateway"
	"github.com/storyloop/storyloop/internal/output"
	"github.com/storyloop/storyloop/internal/spec"
	"github.com/storyloop/storyloop/internal/store"
	"github.com/storyloop/storyloop/internal/workspace"
	"github.com/storyloop/storyloop/templates"
)

var errStalled = errors.New("stalled")

// TranscriptName names the log of one turn: agent.Step values, one a line, as JSON.
func TranscriptName(session, turn int) string {
	return fmt.Sprintf("session-%d-%d.jsonl", session, turn)
}

// turn runs the agent once, and records how that ended.
func (j *job) turn(ctx context.Context) error {
	s, co := j.story, j.checkout()
	a, model, err := j.agent(s.Session.Role)
	if err != nil {
		return err
	}
	transcript, err := output.Create(j.LogPath(s.ID, TranscriptName(s.Session.Number, s.Session.Turn)))
	if err != nil {
		return err
	}
	defer transcript.Close()

	started := time.Now()
	running, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	running, release := context.WithTimeoutCause(running, s.Project.Policy.SessionTimeout()-s.Session.Ran, errTimeout)
	defer release()
	var active atomic.Pointer[time.Time]
	active.Store(&started)
	watched := make(chan spec.Status)
	go func() { watched <- j.watch(running, s, co, &active, kill) }()

	t := j.describe(co)
	t.Model, t.Spend = model, j.spender(ctx)
	t.Active = func() { active.Store(new(time.Now())) }
	steps := json.NewEncoder(transcript)
	t.Step = func(step agent.Step) {
		step.Title, step.Text = j.Secrets.String(step.Title), j.Secrets.String(step.Text)
		_ = steps.Encode(step) // a transcript that cannot be written must not end the work
	}
	outcome, runErr := a.Run(running, t)
	kill(nil)
	transition := <-watched

	ending, fault := ended(outcome, runErr)
	if fault != nil {
		fault.Evidence = j.Secrets.String(fault.Evidence)
	}
	err = j.decide(ctx, func(s *engine.Story) {
		s.Observe(transition)
		n := s.Session
		n.Ending, n.Fault, n.Ran = ending, fault, n.Ran+time.Since(started)
		n.Exit, n.Resume = outcome.Exit, cmp.Or(outcome.Resume, n.Resume)
		if n.Nudge != engine.ContractNudge || n.LastMessage == "" {
			n.LastMessage = cmp.Or(j.Secrets.String(outcome.LastMessage), n.LastMessage)
		}
		s.Refused(outcome.Blocked)
	})
	if err == nil && ending == engine.CutOff && fault == nil && ctx.Err() == nil {
		return runErr // ours, not the agent's: the next step recovers the session
	}
	return err
}

// describe gives the turn its prompt, its variables and its folders.
func (j *job) describe(co *workspace.Checkout) agent.Turn {
	s, n := j.story, j.story.Session
	prompt := templates.Prompt{Story: &s.Story, Spec: s.Work.Spec, Replies: repliesFolder}
	if s.Project.PullTemplate != "" && n.Role != engine.Plan && n.Role != engine.Review {
		prompt.Description = descriptionFile
	}
	t := agent.Turn{
		Prompt: j.Secrets.String(prompt.Text()), Resume: n.Resume,
		Env:      []string{"STORYLOOP_ROLE=" + string(n.Role), "STORYLOOP_TURN=" + strconv.Itoa(n.Turn), "STORYLOOP_BASELINE=" + s.Work.Baseline, "STORYLOOP_SPEC="},
		Checkout: co.Mount, Home: j.ws.Mount("home"), Cache: j.cache(agentCache), Mounts: j.ws.Objects(),
	}
	if s.Work.Spec != "" {
		t.Env[len(t.Env)-1] += co.Inside(s.Work.Spec)
	}
	if s.Project.Row != "" {
		t.Env = append(t.Env, "STORYLOOP_BOARD="+co.Inside(s.Project.Board), "STORYLOOP_STORY_KEY="+s.Project.Row)
	}
	if n.Turn == 1 {
		t.Skill = s.Project.Skill
	}
	return t
}

// watch samples the spec until ctx ends, and returns the first transition it
// saw. It kills a turn with no output, model call or file change for too long.
func (j *job) watch(ctx context.Context, s *store.Story, co *workspace.Checkout, active *atomic.Pointer[time.Time], kill context.CancelCauseFunc) (transition spec.Status) {
	n, grace := s.Session, s.Project.Policy.StallGrace()
	last := ""
	sample := func() {
		if n.Launch == nil || n.Transition != "" || transition != "" {
			return
		}
		data, _, err := co.ReadFile(n.Launch.Path, spec.MaxSize)
		if err != nil || string(data) == last {
			return
		}
		last = string(data)
		if found, err := spec.Parse(data); err == nil && n.IsTransition(found.Status) {
			transition = found.Status
			// Stored now so that it survives a crash, and again at the turn's end.
			_, _ = j.update(ctx, &j.lease, s.ID, only(func(s *engine.Story) { s.Observe(transition) }))
		}
	}
	sample()
	every(ctx, 100*time.Millisecond, func() {
		sample()
		if since := *active.Load(); grace > 0 && time.Since(since) > grace {
			if changed := co.LastChange(); time.Since(changed) <= grace {
				active.Store(&changed)
			} else {
				kill(errStalled)
			}
		}
	})
	return transition
}

// ended says how a turn ended, and what outside the work was to blame.
func ended(outcome agent.Outcome, err error) (engine.Ending, *engine.Fault) {
	if over, ok := errors.AsType[*overBudget](err); ok {
		return engine.CutOff, (*engine.Fault)(over)
	}
	switch {
	case outcome.Fault != nil:
		return engine.CutOff, providerFault(*outcome.Fault)
	case errors.Is(err, errTimeout):
		return engine.TimedOut, nil
	case errors.Is(err, errStalled):
		return engine.Stalled, nil
	case err != nil:
		return engine.CutOff, nil
	case outcome.Crashed:
		return engine.Crashed, nil
	default:
		return engine.Exited, nil
	}
}

func providerFault(f gateway.Fault) *engine.Fault {
	fault := &engine.Fault{Kind: engine.Lasting, Evidence: f.Detail, RetryAfter: f.RetryAfter, Reason: map[gateway.FaultKind]string{
		gateway.RateLimit: "The model's provider is limiting the rate of calls.",
		gateway.Outage:    "The agent's provider is unavailable.",
		gateway.Auth:      "The model's provider refused the key.",
		gateway.Billing:   "The credit with the model's provider is spent.",
		gateway.Missing:   "The agent is missing a program, key or skill.",
		gateway.Rejected:  "The model's provider rejected the request.",
	}[f.Kind]}
	if f.Temporary() {
		fault.Kind = engine.Passing
	}
	return fault
}
