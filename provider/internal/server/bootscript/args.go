package bootscript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// KernelArgs are an operator's additions to the inspector's kernel line.
type KernelArgs []string

// ParseKernelArgs splits text at white space. It refuses a word that iPXE would
// act on, and one that could choose a host's disk, image or NIC behind the back
// of its machine.
func ParseKernelArgs(text string) (KernelArgs, error) {
	words := strings.Fields(text)
	for i, word := range words {
		key, _, _ := strings.Cut(word, "=")
		switch {
		case !wire.IsScriptWord(word) || word[0] == '#' || slices.Contains([]string{"||", "&&", ";"}, word):
			return nil, fmt.Errorf(`word %d means something to iPXE; leave out quotes, "\", "${", "#", "||", "&&" and ";"`, i+1)
		case key == "beskar7.debug" || key == "beskar7.timeout":
		case key == "BOOTIF" || strings.HasPrefix(key, "beskar7."):
			return nil, fmt.Errorf("word %d is the manager's to set; of the inspector's parameters, give only beskar7.debug and beskar7.timeout", i+1)
		}
	}
	return words, nil
}
