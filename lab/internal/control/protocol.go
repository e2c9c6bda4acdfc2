// Package control is the protocol of a lab's control socket. A connection
// carries one request, then replies until one is final; each is a line of JSON.
// It is not HTTP because exec passes open files, and because a command must end
// when its client does.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// Version is that of the protocol. Raise it with any change that a running lab
// would misunderstand or could not answer. A rebuilt b7lab that has the same one
// keeps working with a running lab.
const Version = 5

// ErrVersion means that the lab has refused a request, because it has another Version.
var ErrVersion = errors.New("the lab was started by a b7lab with another version of the control protocol")

// envelope is the first message of a connection. Request is nested so that a lab
// whose protocol has no version finds no operation in it, and does nothing.
type envelope struct {
	Version int
	Request Request
	// Op is set only for an unversioned operation.
	Op Op `json:",omitempty"`
}

// unversioned reports whether every version of the protocol takes an operation in the same
// form. Any b7lab must be able to end a lab, and to keep its secrets out of a support archive.
func (op Op) unversioned() bool { return op == Down || op == Secrets || op == ShareLogs }

// Op is what a request asks for.
type Op string

// The operations.
const (
	// Up starts the lab's parts, or registers missing hosts if they run already.
	// If the first Up fails or its client goes away, the lab ends.
	Up Op = "up"
	// Down ends the lab.
	Down Op = "down"
	// Describe returns a Description, and Status a LabStatus.
	Describe Op = "describe"
	Status   Op = "status"
	// Type sends what it reads of the file that came with the request to a host's console.
	Type Op = "type"
	// Exec runs Request.Command with the three files that came with the request.
	Exec Op = "exec"
	// Fault gives Request.Host, or the whole lab, the fault Request.Fault, with
	// Request.With if it takes a second host. Heal ends those that fit the first two fields,
	// of which an empty one fits all.
	Fault Op = "fault"
	Heal  Op = "heal"
	// Hold stops a host's downloads at Request.Percent, until Resume.
	Hold   Op = "hold"
	Resume Op = "resume"
	// Netboot restarts a host from the network.
	Netboot Op = "netboot"
	// Power does Request.Power at a host's buttons.
	Power Op = "power"
	// Init makes the workload cluster Request.Cluster a management cluster.
	Init Op = "init"
	// Extend serves the kubeadm OS images that the lab's spec has gained. With KubeadmOS,
	// it deploys Cluster API's kubeadm providers.
	Extend Op = "extend"
	// Dial connects the socket that came with the request to Request.Address, on the
	// provisioning network or the lab's loopback. FindHolder returns the host that answers for that IP address.
	Dial       Op = "dial"
	FindHolder Op = "find-holder"
	// SetFlags restarts the manager with Request.Flags after its own.
	SetFlags Op = "set-flags"
	// ReadServer returns a host's ServerState, and ReadDisk one with its disk.
	ReadServer Op = "look"
	ReadDisk   Op = "read-disk"
	// Events returns, of the journal's events after Request.After, at most EventPage.
	Events Op = "events"
	// ShareLogs makes the log files readable for the lab's owner. DumpLogs first
	// adds those of the cluster's node and pods.
	ShareLogs Op = "share-logs"
	DumpLogs  Op = "dump-logs"
	// Secrets returns, as strings, every secret that the lab has seen since it started.
	Secrets Op = "secrets"
)

// The values of Request.Power.
const (
	PowerOn  = "on"
	PowerOff = "off"
	Reboot   = "reboot"
)

// Changes reports whether an operation breaks or fixes something.
func (op Op) Changes() bool {
	return slices.Contains([]Op{Fault, Heal, Hold, Resume, Netboot, Power, Init, Extend, SetFlags}, op)
}

// ChangeTimeout is how long a lab works on a change, for which it may have to restart a part.
const ChangeTimeout = 4 * time.Minute

// Timeout is how long a client waits for the answer. Up, Exec and Type have limits of their own.
func (op Op) Timeout() time.Duration {
	if op.Changes() || op == ReadDisk {
		return ChangeTimeout + time.Minute
	}
	return time.Minute
}

// EventPage keeps an answer to Events well within maxStream.
const EventPage = 2000

// Request is an operation with its arguments.
type Request struct {
	Op      Op
	Host    string   `json:",omitempty"`
	With    string   `json:",omitempty"`
	Fault   string   `json:",omitempty"`
	Power   string   `json:",omitempty"`
	Cluster string   `json:",omitempty"`
	Address string   `json:",omitempty"`
	Percent int      `json:",omitempty"`
	Flags   []string `json:",omitempty"`
	After   int64    `json:",omitempty"`
	Command *Command `json:",omitempty"`
}

// Command is a program to run inside the lab, as its owner.
type Command struct {
	Path string
	Args []string
	Env  []string
	Dir  string
	// Terminal says that standard input is a terminal made for this command.
	Terminal bool
}

// Description is about the lab as a whole.
type Description struct {
	// Ready is false until the first Up has succeeded.
	Ready bool
	// Faults are those of the whole lab, and the manager's extra flags. The rest
	// stays the same for as long as the lab runs.
	Faults []string
	// Hosts are the VMs, and then the Sim simulated ones.
	Hosts        []string
	Sim          int
	Clusters     []string
	Accelerator  string
	InspectorURL string
	// Images has the OS images by name, once the lab is ready. It gains PreviousOS, and in a minimal lab KubeadmOS, when they are built.
	Images map[string]Image
}

// VMs counts the hosts that are not simulated.
func (d Description) VMs() int { return len(d.Hosts) - d.Sim }

// Image is an OS image on the lab's image server. Only the lab's own kubeadm images have a KubernetesVersion.
type Image struct{ URL, Digest, KubernetesVersion string }

// The names of the OS images. A lab has DebianOS and OwnOS only if its file asks for them.
const (
	TinyOS    = "tiny"
	KubeadmOS = "kubeadm"
	// PreviousOS is KubeadmOS with the minor version of Kubernetes before it.
	PreviousOS = "kubeadm-previous"
	DebianOS   = "debian"
	OwnOS      = "own"
	// UnsignedOS is in a lab that has a host with Secure Boot.
	UnsignedOS = "unsigned"
)

// LabStatus is the part of lab.Status that only the daemon knows.
type LabStatus struct {
	Hosts    []Host
	Unplaced []UnplacedMachine
}

// Host is one server. lab.Host explains the fields.
type Host struct {
	Name, State, Consumer, Cluster, Power, MAC string
	Waiting                                    string
	BMCHealthy, Simulated                      bool
	Faults, Quirks                             []string
	Boots, FreeBoots, Erases, FreeInspections  int
	Cores, MemoryMiB, DiskGiB                  int
}

// The states that the lab reports for a host whose PhysicalHost is missing, or cannot be read.
const (
	Unregistered = "Unregistered"
	Unknown      = "Unknown"
)

// UnplacedMachine is a machine that has no host, and the reason.
type UnplacedMachine struct{ Name, Waiting string }

// ServerState is what the lab sees of a host without asking the cluster.
type ServerState struct {
	Power string
	// Held says that a download is waiting at its hold.
	Held bool
	// EraseStalled says that an erase is waiting half-way, under the fault erase-stall.
	EraseStalled bool
	// Medium says that the virtual CD drive holds one.
	Medium bool
	// Checksum, Bootable and Blank are as in vms.DiskContent.
	Checksum        string
	Bootable, Blank bool
}

// signalMessage may follow an Exec request any number of times.
type signalMessage struct{ Signal syscall.Signal }

type reply struct {
	Version int
	Event   *progress.Event `json:",omitempty"`
	Final   bool            `json:",omitempty"`
	Error   string          `json:",omitempty"`
	Result  json.RawMessage `json:",omitempty"`
}

// maxStream bounds what one side reads of a connection.
const maxStream = 16 << 20

// Respond runs work and writes its events, and then its outcome, to w.
func Respond(w io.Writer, work func(progress.Reporter) (any, error)) error {
	var mu sync.Mutex
	encoder := json.NewEncoder(w)
	send := func(r reply) error {
		mu.Lock()
		defer mu.Unlock()
		r.Version = Version
		return encoder.Encode(r)
	}
	// A client that has gone ends the work through its context, not here.
	result, err := work(func(event progress.Event) { _ = send(reply{Event: &event}) })
	final := reply{Final: true}
	if err == nil {
		final.Result, err = json.Marshal(result)
	}
	if err != nil {
		final.Error = err.Error()
	}
	return send(final)
}

// ErrNoAnswer means that the other side ended before it gave an outcome.
var ErrNoAnswer = errors.New("the lab ended without an answer")

// Receive reads what Respond wrote. report and result may be nil. Steps that the
// other side leaves open are reported as stopped.
func Receive(r io.Reader, report progress.Reporter, result any) error {
	return receive(r, report, result, false)
}

func receive(r io.Reader, report progress.Reporter, result any, checkVersion bool) error {
	var open []string
	defer func() {
		for _, text := range open {
			report(progress.Event{Kind: progress.Stopped, Text: text})
		}
	}()
	decoder := json.NewDecoder(io.LimitReader(r, maxStream))
	for {
		var next reply
		if err := decoder.Decode(&next); err != nil {
			return fmt.Errorf("%w (%w)", ErrNoAnswer, err)
		}
		switch {
		case checkVersion && next.Version != Version:
			return ErrVersion
		case next.Event != nil && report != nil:
			report(*next.Event)
			if open = slices.DeleteFunc(open, func(text string) bool { return text == next.Event.Text }); next.Event.Kind == progress.Started {
				open = append(open, next.Event.Text)
			}
		case next.Error != "":
			return errors.New(next.Error)
		case next.Final && result != nil:
			return json.Unmarshal(next.Result, result)
		case next.Final:
			return nil
		}
	}
}

// CheckHost refuses a name that is not among a lab's hosts.
func CheckHost(name string, hosts []string) error {
	if !slices.Contains(hosts, name) {
		return fmt.Errorf("the lab has no host %q; its hosts are: %s", name, suggest.List(hosts))
	}
	return nil
}
