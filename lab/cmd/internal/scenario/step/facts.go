package step

import (
	"math"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/runs"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// Fact is something that a wait or an expect step can check.
type Fact struct {
	Name string
	Of   Subject
	// Doc describes the value in Markdown, and Source says where it is read from.
	Doc, Source string

	// parse validates the wanted value, and spells it as read would.
	parse func(factNode) string
	read  func(*observation) (string, error)
	// substring is set if the wanted value need only be a part of the actual one.
	substring bool
	// holds, if set, compares the two in place of equality.
	holds func(actual, wanted string) bool
}

// Facts is the table of facts. To add one, add an entry here and cases to TestFacts
// in ../runner/check_test.go, and run make generate.
var Facts = append([]Fact{
	{
		Name: "state", Of: OfHost, Source: "The PhysicalHost", Doc: "A [state](../operate/hosts.md#states). `Error` also holds for a host that is `Cleaning` while its BMC is unusable",
		parse: oneOf(hostStates...), read: fromObject(func(o object) string { return o.state }),
	},
	{
		Name: "power", Of: OfHost, Source: "libvirt", Doc: "`On` or `Off`",
		parse: oneOf(journal.On, journal.Off), read: fromServer(func(s control.ServerState) string { return s.Power }),
	},
	{
		Name: "maintenance", Of: OfHost, Source: "The PhysicalHost", Doc: "Its `spec.maintenance`",
		parse: parseBool, read: fromObject(func(o object) string { return strconv.FormatBool(o.maintenance) }),
	},
	{
		Name: "held", Of: OfHost, Source: "The image server", Doc: "Whether a download is waiting at the hold",
		parse: parseHeld, read: fromServer(func(s control.ServerState) string { return strconv.FormatBool(s.Held) }),
	},
	{
		Name: "eraseStalled", Of: OfHost, Source: "The disk", Doc: "Whether an erase is waiting under the fault `erase-stall`",
		parse: parseBool, read: fromServer(func(s control.ServerState) string { return strconv.FormatBool(s.EraseStalled) }),
	},
	{
		Name: "medium", Of: OfHost, Source: "libvirt", Doc: "Whether its virtual CD drive holds one",
		parse: parseBool, read: fromServer(func(s control.ServerState) string { return strconv.FormatBool(s.Medium) }),
	},
	{
		Name: "boots", Of: OfHost, Source: "libvirt", Doc: "Power-ons and reboots in this scenario, but for `freeBoots`. A plain run has 2",
		parse: parseCount, read: fromCounts(func(c runs.Counts) int { return c.Boots }),
	},
	{
		Name: "inspections", Of: OfHost, Source: "The console", Doc: "Starts of the inspector in this scenario, but for those in `freeBoots`",
		parse: parseCount, read: fromCounts(func(c runs.Counts) int { return c.Inspections }),
	},
	{
		Name: "freeBoots", Of: OfHost, Source: "libvirt", Doc: "Boots with no machine in this scenario, to be erased or inspected",
		parse: parseCount, read: fromCounts(func(c runs.Counts) int { return c.FreeBoots }),
	},
	{
		Name: "erases", Of: OfHost, Source: "The console", Doc: "Those of `freeBoots` in which the inspector started to erase",
		parse: parseCount, read: fromCounts(func(c runs.Counts) int { return c.Erases }),
	},
	{
		Name: "freeInspections", Of: OfHost, Source: "The console", Doc: "Those of `freeBoots` in which it started to inspect",
		parse: parseCount, read: fromCounts(func(c runs.Counts) int { return c.FreeInspections }),
	},
	{
		Name: "downloads", Of: OfHost, Source: "The image server", Doc: "Requests for an OS image in this scenario",
		parse: parseCount, read: countOf(isDownload(journal.Started, journal.Resumed)),
	},
	{
		Name: "resumed", Of: OfHost, Source: "The image server", Doc: "Whether one of those requests began past the first byte",
		parse: parseBool, read: anyOf(isDownload(journal.Resumed)),
	},
	{
		Name: "bootstrapServed", Of: OfHost, Source: "The console", Doc: "Whether it has got bootstrap data in this scenario",
		parse: parseBool, read: anyOf(gotBootstrapData),
	},
	{
		Name: "netbooted", Of: OfHost, Source: "The TFTP server", Doc: "Whether the present boot began on the network",
		parse: parseBool, read: readNetbooted,
	},
	{
		Name: "mediaBoots", Of: OfHost, Source: "The console", Doc: "Starts of the inspector from virtual media in this scenario, also those in `freeBoots`",
		parse: parseCount, read: countOf(func(e journal.Event) bool { return e.Kind == journal.MediaBoot }),
	},
	{
		Name: "console", Of: OfHost, Source: "The console", Doc: "Part of a line of the present boot",
		parse: parseConsole, read: readConsole, substring: true,
	},
	{
		Name: "os", Of: OfHost, Source: "The console", Doc: "The machine whose OS is up, with its user-data and the host's provider ID",
		parse: parseOS, read: readOS,
	},
	{
		Name: "disk", Of: OfHost, Source: "The disk",
		Doc:   "`unchanged` or `changed` since the last `checksum`; `bootable` if it has a boot signature or either GPT header, else `unbootable`; `blank` if every byte is zero, else `nonblank`",
		parse: parseDisk, read: readDisk,
	},
	{
		Name: "phase", Of: OfMachine, Source: "The Beskar7Machine", Doc: "A [phase](../operate/machines.md#phases)",
		parse: oneOf(machinePhases...), read: fromObject(func(o object) string { return o.phase }),
	},
	{
		Name: "gone", Of: OfMachine, Source: "The cluster", Doc: "Whether the Beskar7Machine and its Machine no longer exist",
		parse: parseBool, read: readGone,
	},
	{
		Name: "condition", Of: OfHost | OfMachine, Source: "The object",
		Doc:   "The condition that `status`, `reason` and `message` are about; it needs one or more of them. `ServerIdentified` counts as `True` where a host lacks it",
		parse: parseCondition, read: fromObject(func(o object) string { return o.condition.Type }),
	},
	{
		Name: "status", Of: OfHost | OfMachine, Source: "The condition", Doc: "`True`, `False` or `Unknown`",
		parse: oneOf("True", "False", "Unknown"), read: fromObject(func(o object) string { return string(o.condition.Status) }),
	},
	{
		Name: "reason", Of: OfHost | OfMachine, Source: "The condition", Doc: "A [reason](../operate/troubleshooting.md)",
		parse: oneOf(reasons...), read: fromObject(func(o object) string { return o.condition.Reason }),
	},
	{
		Name: "message", Of: OfHost | OfMachine, Source: "The condition", Doc: "Part of the text. Without `condition`, a host's `message` is its `status.errorMessage`",
		parse: parseText, read: fromObject(func(o object) string { return o.condition.Message }), substring: true,
	},
	{
		Name: "decoyRequests", Of: OfLab, Source: "The decoy", Doc: "Requests that the decoy has got in this scenario",
		parse: parseCount, read: countOf(func(e journal.Event) bool { return e.Kind == journal.Decoy }),
	},
}, clusterFacts...)

func (f Fact) matches(actual, wanted string) bool {
	if f.holds != nil {
		return f.holds(actual, wanted)
	}
	return actual == wanted || f.substring && strings.Contains(actual, wanted)
}

func findFact(name string) (Fact, bool) {
	if i := slices.IndexFunc(Facts, func(fact Fact) bool { return fact.Name == name }); i >= 0 {
		return Facts[i], true
	}
	return Fact{}, false
}

func factNames(of Subject) (names []string) {
	for _, fact := range Facts {
		if fact.Of&of != 0 {
			names = append(names, fact.Name)
		}
	}
	return names
}

// factNode is a wanted value in a file, with what its step is about.
type factNode struct {
	yamlfile.Node
	parser *Parser
	about  Subject
	// One of these is set, or neither.
	host, cluster string
}

func oneOf(values ...string) func(factNode) string {
	return func(n factNode) string { return n.OneOf(n.Name(), values) }
}

func parseBool(n factNode) string {
	value, _ := n.Bool()
	return strconv.FormatBool(value)
}

func parseCount(n factNode) string {
	count, _ := n.Int(0, math.MaxInt32)
	return strconv.Itoa(count)
}

// parseText drops the line break that ends a YAML block.
func parseText(n factNode) string { return strings.Trim(n.ShortText(), "\n") }

func parseHeld(n factNode) string {
	value := parseBool(n)
	if value == "true" {
		n.parser.requireHold(n.Node, n.host)
	}
	return value
}

func parseCondition(n factNode) string {
	if n.about == 0 {
		return n.OneOf(n.Name(), slices.Concat(hostConditions, machineConditions))
	}
	return n.OneOf("condition of "+subjects[n.about].noun, subjects[n.about].conditions)
}

func isBoot(e journal.Event) bool { return e.Kind == journal.Power && e.Value != journal.Off }

func isDownload(values ...string) func(journal.Event) bool {
	return func(e journal.Event) bool { return e.Kind == journal.Download && slices.Contains(values, e.Value) }
}

func gotBootstrapData(e journal.Event) bool {
	return e.Kind == journal.Console && strings.HasPrefix(e.Text, invariant.InspectorPrefix) && strings.HasSuffix(e.Text, "got the bootstrap data")
}

func readNetbooted(o *observation) (string, error) {
	return strconv.FormatBool(LastBoot(o.history, o.check.Host).Netbooted), nil
}

func parseConsole(n factNode) string {
	text := parseText(n)
	if strings.Contains(text, "\n") {
		n.Errorf("console is a part of one line; give each line a step of its own")
	}
	return text
}

// readConsole returns the first line that matches, or else the last line.
func readConsole(o *observation) (line string, _ error) {
	want := o.check.want("console")
	for _, line = range LastBoot(o.history, o.check.Host).Console {
		if strings.Contains(line, want) {
			break
		}
	}
	return line, nil
}

func parseOS(n factNode) string {
	if len(n.parser.provisioned) == 0 {
		n.Errorf("unknown machine %.70q; os names one that an earlier step provisions, so add such a step", n.Word())
		return ""
	}
	if name := strings.ToLower(n.Word()); mapOf[provisionedNames](&n.parser.state)[name] {
		return name
	}
	return n.OneOf("machine", n.parser.provisioned)
}

func readOS(o *observation) (string, error) {
	console := LastBoot(o.history, o.check.Host).Console
	if !slices.Contains(console, tiny.ReadyLine) {
		return "(none is up)", nil
	}
	if !slices.Contains(console, tiny.ProviderIDPrefix+wire.ProviderID(metav1.NamespaceDefault, o.check.Host)) {
		return "(one with another host's provider ID)", nil
	}
	for name, machine := range mapOf[machines](&o.env.state) {
		if slices.Contains(console, tiny.UserDataPrefix+machine.marker) {
			return name, nil
		}
	}
	return "(one with other user-data)", nil
}

func needsChecksum(disk string) bool { return disk == "unchanged" || disk == "changed" }

func parseDisk(n factNode) string {
	value := oneOf("unchanged", "changed", "bootable", "unbootable", "blank", "nonblank")(n)
	if needsChecksum(value) && lacksHost(mapOf[checksummedHosts](&n.parser.state), n.host) {
		n.Errorf("%s has nothing to compare with; add an earlier step checksum: {host: %s}", value, n.host)
	}
	return value
}

func readDisk(o *observation) (string, error) {
	server, err := o.server()
	want := o.check.want("disk")
	switch compare, emptiness := needsChecksum(want), want == "blank" || want == "nonblank"; {
	case compare && server.Checksum == mapOf[checksums](&o.env.state)[o.check.Host]:
		return "unchanged", err
	case compare:
		return "changed", err
	case emptiness && server.Blank:
		return "blank", err
	case emptiness:
		return "nonblank", err
	case server.Bootable:
		return "bootable", err
	}
	return "unbootable", err
}

func readGone(o *observation) (string, error) {
	gone, err := o.env.isGone(o.ctx, o.check.Machine)
	return strconv.FormatBool(gone), err
}
