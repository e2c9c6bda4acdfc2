package scenario

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

const maxWithin = 24 * time.Hour

func (p *parser) provision(body yamlfile.Node) any {
	m := body.Map("machine", "host", "bootstrap", "minCPUCores", "minMemoryGB", "minDiskGB")
	step := Provision{Machine: label(m.Need("machine")), Host: p.host(m.Get("host"))}
	bootstrap, given := m.Get("bootstrap").Bool()
	step.NoBootstrap = given && !bootstrap
	step.MinCPUCores, _ = m.Get("minCPUCores").Int(1, math.MaxInt32)
	step.MinMemoryGB, _ = m.Get("minMemoryGB").Int(1, math.MaxInt32, "GB")
	step.MinDiskGB, _ = m.Get("minDiskGB").Int(1, math.MaxInt32, "GB")
	if step.Machine != "" {
		p.provisioned.add(step.Machine)
	}
	return step
}

func (p *parser) release(body yamlfile.Node) any {
	m := body.Map("machine", "force")
	force, _ := m.Get("force").Bool()
	return Release{Machine: p.machine(m.Need("machine")), Force: force}
}

func (p *parser) hold(body yamlfile.Node) any {
	m := body.Map("host", "percent")
	step := Hold{Host: p.host(m.Need("host"))}
	step.Percent, _ = m.Need("percent").Int(0, 100, "%")
	p.held.add(step.Host)
	return step
}

func (p *parser) resume(body yamlfile.Node) any {
	host := p.onlyHost(body)
	if lacks(p.held, host) {
		body.Errorf("no earlier step holds %s; add one, such as hold: {host: %[1]s, percent: 50}", host)
	}
	return Resume{host}
}

func (p *parser) netboot(body yamlfile.Node) any { return Netboot{p.onlyHost(body)} }

func (p *parser) checksum(body yamlfile.Node) any {
	host := p.onlyHost(body)
	p.summed.add(host)
	return Checksum{host}
}

func (p *parser) onlyHost(body yamlfile.Node) string { return p.host(body.Map("host").Need("host")) }

func (p *parser) fault(body yamlfile.Node) any {
	m := body.Map("kind", "host", "with")
	kind := faultKind(m.Need("kind"), m.Get("host"))
	if kind.Name != "" && !kind.WholeLab {
		m.Need("host")
	}
	step := Fault{Kind: kind.Name, Host: p.host(m.Get("host"))}
	if kind.Pair {
		if step.With = p.host(m.Need("with")); step.With != "" && step.With == step.Host {
			m.Get("with").Errorf("%s needs two different hosts; name another than %s", kind.Name, step.Host)
		}
	} else if kind.Name != "" {
		m.Get("with").Errorf("%s takes no second host; remove with", kind.Name)
	}
	p.faults.add(fault.Fault(step))
	return step
}

func (p *parser) heal(body yamlfile.Node) any {
	m := body.Map("kind", "host")
	kind := faultKind(m.Get("kind"), m.Get("host"))
	step := fault.Fault{Kind: kind.Name, Host: p.host(m.Get("host"))}
	if kind.Once {
		m.Get("kind").Errorf("%s happens once and leaves nothing to heal; remove this step", kind.Name)
	} else if step != (fault.Fault{}) && !p.faults.mayFit(step) {
		body.Errorf("no earlier fault step fits this heal; it ends only what the scenario began, and a hold ends with resume")
	}
	return Heal{step.Kind, step.Host}
}

func faultKind(name, host yamlfile.Node) fault.Kind {
	kind, _ := fault.Find(name.OneOf("fault", fault.Names()))
	if kind.WholeLab {
		host.Errorf("%s is a fault of the whole lab; remove host", kind.Name)
	}
	return kind
}

func (p *parser) manager(body yamlfile.Node) any {
	m := body.Map("inspectionTimeout", "deploymentTimeout", "bmcPollInterval")
	return Manager{
		InspectionTimeout: m.Get("inspectionTimeout").Duration(),
		DeploymentTimeout: m.Get("deploymentTimeout").Duration(),
		BMCPollInterval:   m.Get("bmcPollInterval").Duration(),
	}
}

func (p *parser) exec(body yamlfile.Node) any {
	p.ownMachines = true
	m := body.Map("command", "shell", "within")
	step := Exec{Within: within(m.Get("within"))}
	node := either(body, m, "command", "shell")
	switch {
	case node.Name() == "shell":
		step.Args = []string{"sh", "-c", node.Text()}
	case node.IsScalar():
		node.Errorf("command is text, not a list; write [program, argument, ...], or use shell to run text with sh -c")
	default:
		for i, arg := range node.List("a word of the command") {
			if i == 0 {
				step.Args = append(step.Args, arg.Word())
			} else {
				step.Args = append(step.Args, arg.Raw())
			}
		}
	}
	if strings.ContainsRune(strings.Join(step.Args, ""), 0) {
		node.Errorf("%s holds a NUL character, which no program can be given; put a backslash in single quotes", node.Name())
	}
	return step
}

// either returns the value of the one of two keys that a step must have.
func either(body yamlfile.Node, m yamlfile.Map, a, b string) yamlfile.Node {
	first, second := m.Get(a), m.Get(b)
	if first.Present() {
		second.Errorf("%s has both %s and %s; keep one of them", body.Name(), a, b)
		return first
	}
	if !second.Present() && m.Sound {
		body.Errorf("%s has neither %s nor %s; add one of them", body.Name(), a, b)
	}
	return second
}

func within(node yamlfile.Node) time.Duration {
	limit := node.Duration()
	if limit > maxWithin {
		node.Errorf("within cannot be %s; use at most 24h", yamlfile.Excerpt(node.Word()))
	}
	return cmp.Or(limit, DefaultWithin)
}
