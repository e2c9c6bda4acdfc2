// Package doctor checks that a machine can run a lab, before anything starts.
// It needs no privileges and changes nothing.
package doctor

import (
	"context"
	"errors"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// Needs describes the lab to check for. Its cache and its own directory need not exist yet.
type Needs struct {
	state.Spec
	// HostsFile is the file that lists the hosts, if one does.
	HostsFile string
}

// Status is the outcome of a check.
type Status string

const (
	OK Status = "ok"
	// Warning means that a lab will run, but less well than it could.
	Warning Status = "warning"
	// Failure means that a lab will not run.
	Failure Status = "failure"
)

// Result is what one check found.
type Result struct {
	Name   string
	Status Status
	Detail string
	// Remedy says what to do. It is empty when Status is OK.
	Remedy string
}

// Run checks the machine that this process runs on. It stops early, with a
// failure, if ctx ends.
func Run(ctx context.Context, needs Needs) []Result {
	return run(ctx, localMachine(), needs)
}

var checks = []struct {
	name string
	run  func(machine, Needs) Result
}{
	{"platform", checkPlatform},
	{"privileges", checkPrivileges},
	{"packages", checkPackages},
	{"helper files", checkHelperFiles},
	{"memory", checkMemory},
	{"disk", checkDisk},
	{"tun device", checkTun},
	{"cgroups", checkCgroups},
	{Inotify, checkInotify},
	{"KVM", checkKVM},
}

func run(ctx context.Context, m machine, needs Needs) []Result {
	var results []Result
	for _, check := range checks {
		if err := ctx.Err(); err != nil {
			return append(results, Result{check.name, Failure, "not checked: " + err.Error(), "run the command again"})
		}
		result := check.run(m, needs)
		result.Name = check.name
		results = append(results, result)
	}
	return results
}

// Err returns an error that lists each failure with its remedy, or nil if
// there is none.
func Err(results []Result) error {
	var failures strings.Builder
	for _, result := range results {
		if result.Status == Failure {
			failures.WriteString("\n  " + result.Name + ": " + result.Detail + "\n    Remedy: " + result.Remedy)
		}
	}
	if failures.Len() == 0 {
		return nil
	}
	return errors.New("this machine is not ready for a lab:" + failures.String())
}

func ok(detail string) Result { return Result{Status: OK, Detail: detail} }
func warn(detail, remedy string) Result {
	return Result{Status: Warning, Detail: detail, Remedy: remedy}
}

func fail(detail, remedy string) Result {
	return Result{Status: Failure, Detail: detail, Remedy: remedy}
}
