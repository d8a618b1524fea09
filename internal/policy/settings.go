package policy

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A setting is one key, bound to its field in a Policy.
type setting struct {
	key     string
	doc     string
	allowed string                       // completes "must be ..."
	initial string                       // the default, as TOML
	reset   func()                       // sets the field to the default
	check   func() (bad string, ok bool) // bad is the offending value, as TOML
	word    *string                      // the field, if it takes one of a few words
}

func (p *Policy) settings() []setting {
	v, r, l, a := &p.Verify, &p.Review, &p.Limits, &p.Adapter
	return []setting{
		list("verify.setup", &v.Setup, nil, "a list of shell commands", isCommand,
			"Run before the checks, and in the agent's checkout."),
		list("verify.commands", &v.Commands, nil, "a list of shell commands", isCommand,
			"The checks. Each must exit 0. Empty: inferred from the repository."),
		positive("verify.command_timeout_min", &v.CommandTimeoutMin, 30,
			"Minutes that one setup command or check may run."),

		flag("review.enabled", &r.Enabled, true,
			"Review each change in a fresh agent session."),
		choice("review.trigger", &r.Trigger, []string{TriggerAlways, TriggerRecommended},
			"Review every change, or only when the agent that wrote it asks."),
		choice("review.on_timeout", &r.OnTimeout, []string{Retry, Defer, SalvageIfDone},
			"After a review times out: spend another cycle, wait for a reply, or publish a draft if the checks pass."),
		choice("review.on_status_contradiction", &r.OnStatusContradiction, []string{Escalate, Retry},
			"When a reviewer moves the board row back from done: ask a person at once, or spend the remaining cycles."),
		flag("review.file_deferred", &r.FileDeferred, false,
			"On merge, open an issue for each deferred finding."),

		atLeast("limits.max_dev_attempts", &l.MaxDevAttempts, 3, 1,
			"Dev and fix sessions before the story is deferred."),
		atLeast("limits.max_review_cycles", &l.MaxReviewCycles, 3, 1,
			"Review sessions before the story is deferred."),
		atLeast("limits.max_followup_reviews", &l.MaxFollowupReviews, 1, 0,
			"Further reviews granted because a finished review recommends one."),
		atLeast("limits.max_pr_rounds", &l.MaxPRRounds, 3, 0,
			"Rounds in a row on a pull request that no person asked for."),
		positive("limits.session_timeout_min", &l.SessionTimeoutMin, 90,
			"Minutes that one agent session may run."),
		number("limits.dev_stall_grace_s", &l.DevStallGraceS, 600, "a number, 0 or more", notNegative,
			"Seconds with no output, model call or file change before a session counts as stalled. 0: never."),
		number("limits.quota_wait_max_min", &l.QuotaWaitMaxMin, 300, "a number, 0 or more", notNegative,
			"Minutes to wait out a rate limit or provider outage before asking a person."),
		atLeast("limits.dev_stall_nudges", &l.DevStallNudges, 2, 0,
			"Turns per session that ask an agent that stopped early to finish."),
		flag("limits.dev_contract_nudge", &l.DevContractNudge, true,
			"Ask once for the Auto Run Result section when a finished spec lacks it."),
		atLeast("limits.max_tokens_per_story", &l.MaxTokensPerStory, 2_000_000, 1,
			"Weighted tokens after which the status comment notes the cost. Only the operator's budget stops a story."),
		number("limits.cache_read_weight", &l.CacheReadWeight, 0.1, "a number from 0 to 1", func(n float64) bool { return n >= 0 && n <= 1 },
			"What a token read from the provider's cache counts for."),

		choice("gates.mode", &p.Gates.Mode, []string{GateNone, GatePlanApproval},
			"Whether a plan is written first and waits for approval."),
		choice("gates.on_escalation", &p.Gates.OnEscalation, []string{"pause"},
			"An escalated story waits for a reply."),

		text("adapter.name", &a.Name, "an agent's name", isName, "One of the operator's agents. Empty: the operator's default."),
		text("adapter.model", &a.Model, "a model's name", isName, "Empty: the agent's default."),
		text("adapter.dev.name", &a.Dev.Name, "an agent's name", isName, "For every session but a review. Empty: adapter.name."),
		text("adapter.dev.model", &a.Dev.Model, "a model's name", isName, "Empty: adapter.model, if the agent is the same."),
		text("adapter.review.name", &a.Review.Name, "an agent's name", isName, "For reviews. Empty: adapter.name."),
		text("adapter.review.model", &a.Review.Model, "a model's name", isName, "Empty: adapter.model, if the agent is the same."),

		choice("dev.method", &p.Dev.Method, []string{MethodAuto, MethodBuiltin, MethodBMAD},
			"The built-in prompts or BMAD's skill. With auto, the skill if the base branch has it."),

		choice("stories.source", &p.Stories.Source, []string{SourceSprintStatus, SourceStories},
			"Where an issue's story id is looked up: sprint-status.yaml, or stories.yaml in spec_folder."),
		text("stories.spec_folder", &p.Stories.SpecFolder, "a folder inside the repository", isFolder,
			"The folder that holds stories.yaml."),

		text("scm.target_branch", &p.SCM.TargetBranch, "a branch name", isBranch,
			"The base of each story. Empty: the default branch."),
		list("scm.protected_paths", &p.SCM.ProtectedPaths, []string{".github/", Path, BMADLoopPath, codeowners}, "a list of paths or globs", isPattern,
			"A change here is pushed only after a writer approves its diff. Setting the list replaces the default."),
	}
}

func bind[T any](key string, field *T, initial T, show func(T) string, allowed string, valid func(T) bool, doc string) setting {
	return setting{
		key: key, doc: doc, allowed: allowed, initial: show(initial),
		reset: func() { *field = initial },
		check: func() (string, bool) { return show(*field), valid(*field) },
	}
}

func flag(key string, field *bool, initial bool, doc string) setting {
	return bind(key, field, initial, strconv.FormatBool, "true or false", func(bool) bool { return true }, doc)
}

func atLeast[N int | int64](key string, field *N, initial, least N, doc string) setting {
	show := func(n N) string { return fmt.Sprint(n) }
	return bind(key, field, initial, show, fmt.Sprintf("a whole number, %d or more", least), func(n N) bool { return n >= least }, doc)
}

func number(key string, field *float64, initial float64, allowed string, valid func(float64) bool, doc string) setting {
	return bind(key, field, initial, func(n float64) string { return fmt.Sprint(n) }, allowed, valid, doc)
}

func positive(key string, field *float64, initial float64, doc string) setting {
	return number(key, field, initial, "a number above 0", func(n float64) bool { return n > 0 }, doc)
}

func text(key string, field *string, allowed string, valid func(string) bool, doc string) setting {
	return bind(key, field, "", strconv.Quote, allowed, func(s string) bool { return s == "" || valid(s) }, doc)
}

// choice takes the first word as the default.
func choice(key string, field *string, words []string, doc string) setting {
	s := bind(key, field, words[0], strconv.Quote, quoteAll(words, " or "), func(s string) bool { return slices.Contains(words, s) }, doc)
	s.word = field
	return s
}

func list(key string, field *[]string, initial []string, allowed string, valid func(string) bool, doc string) setting {
	return setting{
		key: key, doc: doc, allowed: allowed, initial: "[" + quoteAll(initial, ", ") + "]",
		reset: func() { *field = append([]string{}, initial...) },
		check: func() (string, bool) {
			if i := slices.IndexFunc(*field, func(s string) bool { return !valid(s) }); i >= 0 {
				return fmt.Sprintf("%q (item %d)", (*field)[i], i+1), false
			}
			return "", true
		},
	}
}

func quoteAll(words []string, separator string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.Quote(word)
	}
	return strings.Join(quoted, separator)
}

func notNegative(n float64) bool { return n >= 0 }

// A blank check would pass whatever the change.
func isCommand(s string) bool { return strings.TrimSpace(s) != "" && !strings.Contains(s, "\x00") }

// Names reach command lines, where one that starts with a dash would be a flag.
var (
	isName    = regexp.MustCompile(`^[^-\s\pC]\PC*$`).MatchString
	badBranch = regexp.MustCompile(`[\s\pC~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^@$`)
)

func isBranch(s string) bool { return !badBranch.MatchString(s) }

func isFolder(s string) bool { return fs.ValidPath(s) && !strings.ContainsAny(s, ":\x00\r\n") }

// bmadLoopKeys are bmad-loop's tables and keys that mean nothing on a server.
var bmadLoopKeys = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`(?:tui|mux|notify|cleanup|sweep|plugins|engine|operator|adapter\.triage)(?:\..*)?`,
	`adapter(?:\.dev|\.review)?\.(?:extra_args|usage_grace_s|stop_without_result_nudges|cleanup_session_on_finish|effort)`,
	`dev\.skill`,
	`gates\.retrospective`,
	`verify\.stream_capture_kb`,
	`limits\.(?:git_timeout_s|teardown_grace_s|stop_without_result_nudges|dev_stall_nudges_cap|workflow_stall_nudges_cap)`,
	`limits\.(?:session_budget_mode|session_budget_grace_s|max_tokens_per_session|artifact_file_max_mb|artifact_payload_max_mb)`,
	`scm\.(?:isolation|branch_per|merge_strategy|delete_branch|keep_failed|rollback_on_failure|preserve_keep|max_parallel)`,
	`scm\.(?:failed_diff_max_mb|failed_diff_unlimited|commit_message_template|seed_adapter_defaults|worktree_seed)`,
}, "|") + `)$`)

func isBMADLoopKey(key string) bool { return bmadLoopKeys.MatchString(key) }
