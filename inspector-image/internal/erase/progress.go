package erase

import (
	"slices"
	"strings"
	"sync"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// Progress counts the bytes that disks have accepted. Its zero value is ready for use.
type Progress struct {
	mu     sync.Mutex
	meters []*meter
}

// Now returns the progress so far. Done never falls: a method that fails adds to Total instead.
func (p *Progress) Now() (now wire.EraseProgress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var disks, methods []string
	for _, m := range p.meters {
		now.Done, now.Total = now.Done+m.done, now.Total+m.total
		if m.method == "" {
			continue
		}
		if disks = append(disks, m.disk); !slices.Contains(methods, m.method) {
			methods = append(methods, m.method)
		}
	}
	now.Disk, now.Method = strings.Join(disks, ", "), strings.Join(methods, ", ")
	return now
}

// meter is one disk's share.
type meter struct {
	mu           *sync.Mutex
	disk, method string
	done, total  int64
	// moved is signalled by each advance.
	moved chan struct{}
}

func (p *Progress) add(disk string) *meter {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := &meter{mu: &p.mu, disk: disk, moved: make(chan struct{}, 1)}
	p.meters = append(p.meters, m)
	return m
}

// start begins a method that has size bytes to erase.
func (m *meter) start(method string, size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.method, m.total = method, m.done+size
}

func (m *meter) advance(size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += size
	m.total = max(m.total, m.done)
	select {
	case m.moved <- struct{}{}:
	default:
	}
}

func (m *meter) finish() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.method = ""
}
