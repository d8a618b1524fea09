package sandbox

import (
	"runtime"
	"strings"
)

// Unavailable is the error of a sandbox that could not start. The command
// did not run.
type Unavailable struct{ Cause, Remedy string }

func (u *Unavailable) Error() string {
	return "the sandbox cannot start: " + strings.TrimSuffix(u.Cause, ".") + ". " + u.Remedy
}

func noBwrap() *Unavailable {
	if runtime.GOOS != "linux" {
		return &Unavailable{"bubblewrap needs Linux", "Run the service in a Linux container or virtual machine."}
	}
	return &Unavailable{"bwrap is not on PATH", "Install bubblewrap 0.8 or later, such as with `apt-get install bubblewrap`."}
}

// diagnose explains a failed start from its message and the host's settings.
func diagnose(message string, read func(path string) string) *Unavailable {
	message = strings.Join(strings.Fields(message), " ")
	says := func(words ...string) bool {
		for _, word := range words {
			if strings.Contains(strings.ToLower(message), word) {
				return true
			}
		}
		return false
	}
	refused := says("not permitted", "permission denied", "no permissions", "namespace", "no space left", "read-only file system")
	// Docker covers parts of /proc and filters system calls.
	contained := strings.Contains(read("/proc/self/mountinfo"), " /proc/sys ") || strings.HasPrefix(read("/proc/self/attr/current"), "docker-default") ||
		strings.Contains(read("/proc/self/mountinfo"), " / / ") && strings.Contains(read("/proc/self/mountinfo"), "/docker/containers/")
	remedy := "Check that bubblewrap works for the service's user: `bwrap --unshare-all --ro-bind / / true`."
	switch {
	case says("unknown option"):
		remedy = "Install bubblewrap 0.8 or later."
	case says("execvp " + supervisor):
		remedy = "Let every user run the storyloop program (`chmod 755`): the sandbox starts it as an unprivileged user."
	case says("chdir"):
		remedy = "Make sure that the working directory exists and belongs to the sandbox's user."
	case !refused:
	case read("/proc/sys/user/max_user_namespaces") == "0":
		remedy = "User namespaces are off. Turn them on with `sysctl -w user.max_user_namespaces=15000`."
	case read("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		remedy = "User namespaces are off. Turn them on with `sysctl -w kernel.unprivileged_userns_clone=1`."
	case contained:
		remedy = "The container's default profiles forbid a sandbox. Start it with `--security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
	case read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		remedy = "AppArmor restricts user namespaces. Give bwrap a profile that allows `userns`, " +
			"or run `sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."
	case says("namespace"):
		remedy = "Allow the service to create user namespaces. Under systemd, remove RestrictNamespaces= from its unit."
	}
	return &Unavailable{Cause: message, Remedy: remedy}
}
