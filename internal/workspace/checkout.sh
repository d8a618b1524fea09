# Runs in the sandbox, in a checkout: sh -c "$(cat checkout.sh)" sh VERB ARGS...
# COMMIT, BRANCH and ALTERNATES come from the environment, and the patterns to
# leave out on standard input. Nothing in .git is taken on trust: the last
# agent may have left anything there.
set -eu
excludes=$(cat)

repair() {
	if [ -L .git ] || [ ! -d .git ]; then rm -rf .git; fi
	rm -rf .git/HEAD .git/config .git/info .git/hooks .git/refs .git/packed-refs .git/shallow \
		.git/commondir .git/objects/info .git/*.lock
	mkdir -p .git/objects/info .git/refs/heads .git/info
	printf 'ref: refs/heads/%s\n' "$BRANCH" >.git/HEAD
	printf '%s\n' "$ALTERNATES" >.git/objects/info/alternates
	printf '%s\n' "$excludes" >.git/info/exclude
	printf '%s\n' '[core]' 'repositoryformatversion = 0' 'filemode = true' '[checkout]' 'workers = 0' \
		'[gc]' 'auto = 0' '[user]' 'name = storyloop' 'email = storyloop@localhost' >.git/config
	git update-ref HEAD "$1"
}

# once_more repeats a command after undoing what most often breaks it.
once_more() {
	"$@" 2>/dev/null && return
	chmod -R u+rwX . || true
	git ls-files >/dev/null 2>&1 || rm -rf .git/index
	"$@"
}

check_out() {
	repair "$1"
	had_files=$(ls -A | grep -v '^\.git$' | head -n 1)
	git reset --quiet --hard 2>/dev/null || { chmod -R u+rwX . && rm -rf .git/index && git reset --quiet --hard; }
	if [ -n "$had_files" ]; then once_more git clean -ffdq; fi
}

verb=$1
shift
case $verb in
reset) # PATH COMMIT pairs name the submodules
	rm -rf .git/rebase-merge .git/rebase-apply .git/sequencer .git/logs "$OURS"
	check_out "$COMMIT"
	while [ $# -gt 0 ]; do
		(cd "./$1" && check_out "$2")
		shift 2
	done
	;;
commit)
	git add --all
	git diff --cached --quiet || git commit --quiet --message 'Prepare the session'
	;;
untracked)
	git ls-files -z --others --exclude-standard
	;;
bundle) # the arguments are paths that stay as they were
	repair "$COMMIT"
	[ -f .git/index ] && git ls-files >/dev/null 2>&1 || { rm -rf .git/index && git read-tree HEAD; }
	# Exit 1 means that something git cannot hold, such as an empty repository, was passed over.
	once_more git add --all --ignore-errors || [ $? -eq 1 ]
	git reset --quiet -- "$@"
	tree=$(git write-tree)
	if [ "$tree" != "$(git rev-parse 'HEAD^{tree}')" ]; then
		git update-ref refs/heads/outgoing "$(git commit-tree -p HEAD -m work "$tree")"
		git bundle create --quiet - refs/heads/outgoing "^$COMMIT"
	fi
	;;
esac
