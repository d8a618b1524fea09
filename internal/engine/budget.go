package engine

import (
	"fmt"
	"math"
	"time"
)

// Spend is a story's use of the model.
type Spend struct {
	Fresh, Cached int64 // tokens
	Cost          Money
	Unpriced      int64 // how many of the tokens Cost leaves out, since their model has no price
}

// Money is in millionths of a dollar.
type Money int64

// Dollars converts a sum.
func Dollars(n float64) Money { return Money(math.Round(n * 1e6)) }

// Dollars is the sum in dollars.
func (m Money) Dollars() float64 { return float64(m) / 1e6 }

// String never makes a sum look like none.
func (m Money) String() string {
	if m > 0 && m < Dollars(0.01) {
		return "under $0.01"
	}
	cents := (m + 5000) / 10_000
	return fmt.Sprintf("$%d.%02d", cents/100, cents%100)
}

// Price writes the cost for people, and never makes a call look free.
func (s Spend) Price() string {
	switch cent := Dollars(0.01); {
	case s.Unpriced > 0 && s.Cost >= cent:
		return "cost unknown, at least " + (s.Cost / cent * cent).String()
	case s.Unpriced > 0:
		return "cost unknown"
	default:
		return s.Cost.String()
	}
}

// Plus adds two spends.
func (s Spend) Plus(t Spend) Spend {
	return Spend{s.Fresh + t.Fresh, s.Cached + t.Cached, s.Cost + t.Cost, s.Unpriced + t.Unpriced}
}

// CacheReadWeight is what a cached token counts for in the operator's
// budgets. A repository's policy cannot lower it.
const CacheReadWeight = 0.1

// Weighted counts each cached token as weight tokens.
func (s Spend) Weighted(weight float64) int64 { return s.Fresh + int64(float64(s.Cached)*weight) }

// Tokens is the spend as the operator's budgets count it.
func (s Spend) Tokens() int64 { return s.Weighted(CacheReadWeight) }

// Used counts what has been spent since the story was last armed.
type Used struct {
	Attempts, Cycles, Followups int
	Unasked                     int   // rounds in a row that no person asked for
	TokensBefore                int64 // the story's tokens at that moment
}

// Limit is the most that may be spent. Whichever figure is reached first counts.
type Limit struct {
	Tokens int64
	Cost   Money
}

// Budget is the operator's limits.
type Budget struct{ PerStory, PerDay Limit }

// Check returns a Fault if the story's spend, or the whole service's for
// today, allows no further call to the model.
func (b Budget) Check(s *Story, story, today Spend, now time.Time) error {
	storySpent := func(spent, budget string) error {
		return Fault{Kind: StoryBudget, Reason: fmt.Sprintf("The story has spent %s of its budget of %s.", spent, budget)}
	}
	daySpent := func(budget string) error {
		// Before midnight too, in case the operator has raised the budget.
		const day, recheck = 24 * time.Hour, 10 * time.Minute
		return Fault{Kind: DayBudget, RetryAfter: min(now.Truncate(day).Add(day).Sub(now), recheck),
			Reason: fmt.Sprintf("The service's budget of %s for today (UTC) is spent.", budget)}
	}
	switch tokens, cost := story.Tokens()-s.Used.TokensBefore, story.Cost-s.CostBefore; {
	case cost >= b.PerStory.Cost:
		return storySpent(cost.String(), b.PerStory.Cost.String())
	case tokens >= b.PerStory.Tokens:
		return storySpent(Tokens(tokens)+" tokens", Tokens(b.PerStory.Tokens))
	case today.Cost >= b.PerDay.Cost:
		return daySpent(b.PerDay.Cost.String())
	case today.Tokens() >= b.PerDay.Tokens:
		return daySpent(Tokens(b.PerDay.Tokens) + " tokens")
	default:
		return nil
	}
}

// refill gives the story all its budgets again.
func (s *Story) refill() { s.Used, s.CostBefore = Used{TokensBefore: s.Spend.Tokens()}, s.Spend.Cost }

// refillTries gives the story its attempts and review cycles again, and no other budget.
func (s *Story) refillTries() {
	s.Used = Used{Unasked: s.Used.Unasked, TokensBefore: s.Used.TokensBefore}
}

// Tokens writes a count for people: 950, 12.4k, 1.25M.
func Tokens(n int64) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.2fM", float64(n)/1e6)
	}
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
