//go:build !linux

package sandbox

import (
	"errors"
	"syscall"
)

// Only mode "none" works outside Linux, and it needs none of these.

func seal() error                     { return nil }
func stageAttr() *syscall.SysProcAttr { return nil }
func stage([]string) error            { return errors.ErrUnsupported }
