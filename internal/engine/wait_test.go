package engine

import (
	"strings"
	"testing"
	"time"
)

func storyToHold() *Story {
	s := New(Issue{Number: 1})
	s.Now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	return &s
}

func TestBackoffDoublesUpToFiveMinutes(t *testing.T) {
	for n, want := range map[int]time.Duration{-1: time.Second, 1: time.Second, 4: 8 * time.Second, 10: 5 * time.Minute, 1000: 5 * time.Minute} {
		if got := Backoff(n); got != want {
			t.Errorf("after %d: got %s, want %s", n, got, want)
		}
	}
}

func TestAWaitIsJournaledOnceAndEndsOnlyByItsKindAndTime(t *testing.T) {
	s := storyToHold()
	later := s.Now.Add(time.Hour)
	s.Outage("down", time.Time{})
	s.Outage("down", later)
	s.Release(ForClock)
	s.Now = later
	if s.Release(ForIssue); s.State() != Waiting || len(s.Log) != 1 {
		t.Fatalf("it is %s, with the journal %v", s.State(), s.Log)
	}
	if s.Release(ForClock); s.State() != Queued {
		t.Errorf("it is %s", s.State())
	}
}

func TestAnUnknownFailureGetsFiveTriesHoweverLongTheOutageBefore(t *testing.T) {
	s := storyToHold()
	for range 50 {
		s.Outage("down", time.Time{})
	}
	for try := 1; try <= 5; try++ {
		if s.Failed("broken"); (s.Halt != nil) != (try == 5) {
			t.Fatalf("after try %d the halt is %+v", try, s.Halt)
		}
	}
	if s.Failed("cannot ask"); s.Halts != 1 || s.Halt.Evidence != "broken" {
		t.Errorf("a failure to ask replaced the question with %+v", s.Halt)
	}
}

func TestEachFaultHoldsTheStoryItsOwnWayAndCostsNoAttempt(t *testing.T) {
	for kind, want := range map[FaultKind]State{Lasting: Escalated, Passing: Waiting, StoryBudget: Deferred, DayBudget: Waiting} {
		s := storyToHold()
		if s.Suffer(Fault{Kind: kind, Reason: "why", RetryAfter: time.Minute}); s.Halt != nil {
			s.Asked()
		}
		if s.State() != want || s.Reason() != "why" || s.Used.Attempts != 0 || want == Waiting && s.Wait.Until.Sub(s.Now) != time.Minute {
			t.Errorf("%s: it is %s (%s), waiting %+v", kind, s.State(), s.Reason(), s.Wait)
		}
	}
}

func TestAProviderIsWaitedForAsLongAsThePolicySaysAndOtherWaitsDoNotCount(t *testing.T) {
	s := storyToHold()
	s.Suffer(Fault{Kind: Passing})
	s.Suffer(Fault{Kind: DayBudget})
	s.Outage("down", time.Time{})
	s.Now = s.Now.Add(20 * time.Hour)
	start := s.Now
	for s.Suffer(Fault{Kind: Passing}); s.Halt == nil; s.Suffer(Fault{Kind: Passing}) {
		s.Now = s.Wait.Until
	}
	if waited := s.Now.Sub(start); waited != s.Project.Policy.QuotaWaitMax() || !strings.Contains(s.Halt.Reason, "quota_wait_max_min") {
		t.Errorf("it asked after %s: %s", waited, s.Halt.Reason)
	}
}
