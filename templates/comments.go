package templates

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/storyloop/storyloop/internal/engine"
	"github.com/storyloop/storyloop/internal/markdown"
	"github.com/storyloop/storyloop/internal/spec"
)

// maxBody keeps a text under GitHub's 65,535, with room for its marker.
const maxBody = 64_000

// MaxDiff is the most of a protected change that a comment shows.
const MaxDiff = 50_000

// Story is a story with what its comments need to link to it.
type Story struct {
	*engine.Story
	RepoURL string
	Label   string
}

func comment[View any](name string, view View) string {
	return markdown.Cut(render(name+".md", view), maxBody)
}

// CompareURL shows the pushed work.
func (s Story) CompareURL() string {
	return fmt.Sprintf("%s/compare/%s...%s", s.RepoURL, s.Work.Baseline, s.Branch())
}

// Timeline is the latest steps, without the uneventful ones.
func (s Story) Timeline() []engine.Step {
	var steps []engine.Step
	for i, step := range s.Steps {
		if step.Phase != engine.Prepare || step.Result != "ready" || i == 0 {
			steps = append(steps, step)
		}
	}
	return steps[max(len(steps)-40, 0):]
}

// PastGuide reports whether the story has used more than its policy expects.
func (s Story) PastGuide() bool {
	limits := s.Project.Policy.Limits
	return s.Spend.Weighted(limits.CacheReadWeight) > limits.MaxTokensPerStory
}

// AllowLine is the setting that would let the blocked hosts through.
func (s Story) AllowLine() string {
	var hosts []string
	for _, host := range s.Report.BlockedHosts {
		hosts = append(hosts, strconv.Quote(host))
	}
	return "[sandbox]\nallow_hosts = [" + strings.Join(hosts, ", ") + "]"
}

// PolicyLines spell out the checks in use, ready to be edited.
func (s Story) PolicyLines() string {
	list := func(commands []string) string {
		var quoted []string
		for _, c := range commands {
			quoted = append(quoted, strconv.Quote(c))
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	return "[verify]\nsetup = " + list(s.Project.Setup) + "\ncommands = " + list(s.Project.Commands)
}

// Answered lists the questions that were settled on the way.
func (s Story) Answered() []engine.Note {
	var notes []engine.Note
	for _, note := range s.Issue.Notes {
		if note.Answers != "" {
			notes = append(notes, note)
		}
	}
	return notes
}

// StoppedBy is the end of the sentence "Stopped by ...", if a command stopped the story.
func (s Story) StoppedBy() string {
	if by, ok := strings.CutPrefix(s.Stopped, "Stopped by "); ok {
		return by
	}
	return ""
}

// AwaitsReview reports whether a review must still pass the work.
func (s Story) AwaitsReview() bool { return s.ReviewDue && s.Project.Policy.Review.Enabled }

// Reviewed reports whether the review passed the very files that the work has now.
func (s Story) Reviewed() bool { return s.Report.ReviewedTree == s.Work.Tree }

// HasOutput reports whether any of the checks printed something.
func (s Story) HasOutput() bool {
	return slices.ContainsFunc(s.Proof.Results, func(r engine.CheckResult) bool { return r.Output != "" })
}

// Activity says what the story's phase is for.
func (s Story) Activity() string {
	return map[engine.Phase]string{
		engine.Prepare: "getting ready", engine.Plan: "writing a plan", engine.Dev: "writing the change",
		engine.Fix: "fixing the change", engine.Followup: "acting on feedback", engine.Verify: "running the checks",
		engine.Review: "reviewing the change", engine.Publish: "publishing", engine.Done: "getting ready",
	}[s.Phase]
}

// OutputRoom is how much of each passing command's output the check run shows,
// so that many of them cannot crowd out the one that failed.
func (s Story) OutputRoom() int { return min(2000, 24_000/max(len(s.Proof.Results), 1)) }

// Status is the one comment that is edited as the story goes.
func Status(s Story) string { return comment("status", s) }

// Escalation asks the story's question. withheld says why its work is not on
// GitHub, if there is work and it is not.
func Escalation(s Story, withheld string) string {
	return comment("escalation", struct {
		Story
		Withheld string
	}{s, withheld})
}

// PullBody is our part of the pull request's description, in at most the
// given number of bytes.
func PullBody(s Story, room int) string {
	closes := fmt.Sprintf("\n\nCloses #%d", s.Issue.Number)
	return markdown.Cut(render("pull.md", s), min(room, maxBody)-len(closes)) + closes
}

// CheckRun is the evidence for the story's latest commit.
type CheckRun struct{ Conclusion, Title, Summary string }

// Check describes the work as it stands. Only proven, finished work is a success.
func Check(s Story) CheckRun {
	run := CheckRun{Conclusion: "action_required", Summary: comment("check", s)}
	switch {
	case !s.Checked():
		run.Title = "Unfinished work, not checked"
	case !s.Proven():
		run.Conclusion, run.Title = "failure", "A check failed"
	case s.Halt != nil:
		run.Title = "The story waits for a person"
	case s.AwaitsReview() || len(s.Work.Conflicts) > 0:
		run.Title = "Unfinished work, not reviewed"
	case len(s.Project.Commands) == 0:
		run.Conclusion, run.Title = "neutral", "No checks are configured"
	case s.Report.CutShort:
		run.Conclusion, run.Title = "neutral", "The checks passed, but the review was cut short"
	default:
		run.Conclusion, run.Title = "success", plural(len(s.Project.Commands), "check")+" passed"
		if s.Report.Reviews > 0 && s.Report.SignedOffBy == "" && !s.Reviewed() {
			run.Title += "; the review saw an earlier commit"
		}
	}
	return run
}

// RoundEnd reports a finished round on the pull request.
func RoundEnd(s Story) string { return comment("round", s) }

// ThreadReply answers one review thread at the end of a round.
func ThreadReply(s Story, thread int64) string {
	return comment("thread", struct {
		Story
		Text string
	}{s, cmp.Or(s.Round.Replies[strconv.FormatInt(thread, 10)], s.Round.Summary)})
}

// Restarted tells a pull request that its story has left it.
func Restarted(s Story) string { return comment("restarted", s) }

// Finding is the body of an issue for something that the review deferred.
func Finding(s Story, f spec.Finding) string {
	return comment("finding", struct {
		Story
		Finding spec.Finding
	}{s, f})
}

type labelled struct{ Label, By string }

// NotAWriter explains a label that starts nothing.
func NotAWriter(label, by string) string { return comment("not-a-writer", labelled{label, by}) }

// EditedAfterLabel asks for a new label.
func EditedAfterLabel(label string) string { return comment("edited", labelled{Label: label}) }

// DoesNotApply answers a command that the story cannot follow now.
func DoesNotApply(command engine.Command, state engine.State) string {
	return comment("does-not-apply", struct{ Command, State string }{string(command), string(state)})
}

// Cycle reports issues that block one another.
func Cycle(chain string) string { return comment("cycle", chain) }
