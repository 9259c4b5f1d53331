package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// grace is how long a command has to print its stacks and end.
const grace = 3 * time.Second

// execute runs a command, shows each line that it prints, and returns them all. It returns soon after the limit
// whatever the command does, and kills all that the command has started.
func execute(ctx context.Context, limit time.Duration, args []string, show func(string)) (lines []string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not end within %v", limit))
	defer cancel()
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command := exec.Command(args[0], args[1:]...) //nolint:noctx // await ends the whole group
	command.Stdout, command.Stderr = input, input
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = command.Start()
	input.Close()
	if err != nil {
		return nil, err
	}
	ended := make(chan error)
	go func() {
		err := await(ctx, command)
		_ = output.SetReadDeadline(time.Now().Add(grace)) // something may have left the group
		ended <- err
	}()
	for reader := bufio.NewReader(output); ; {
		line, err := reader.ReadString('\n')
		if line != "" {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
			show(lines[len(lines)-1])
		}
		if err != nil {
			return lines, <-ended
		}
	}
}

// await does not insist on seeing the end, since a process that hangs in the driver cannot be killed.
func await(ctx context.Context, command *exec.Cmd) error {
	group := -command.Process.Pid
	defer func() { _ = syscall.Kill(group, syscall.SIGKILL) }()
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	select {
	case err := <-exited:
		return err
	case <-ctx.Done():
	}
	_ = syscall.Kill(group, syscall.SIGQUIT)
	select {
	case <-exited:
	case <-time.After(grace):
	}
	return context.Cause(ctx)
}

// lastWords returns the last line of a command that has ended by itself, or else the error.
func lastWords(lines []string, err error) string {
	if exit, is := errors.AsType[*exec.ExitError](err); is && exit.Exited() {
		for _, line := range slices.Backward(lines) {
			if line = strings.TrimSpace(line); line != "" {
				return line
			}
		}
	}
	return err.Error()
}
