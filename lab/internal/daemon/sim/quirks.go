package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// Quirks returns those of a simulated host, which are the same in every lab. Every
// fifth host, from the first, has none. The others have up to three, and a few
// dozen hosts have every quirk among them.
func Quirks(host int) []fakebmc.Quirk {
	const plainEvery = 5
	if host%plainEvery == 0 {
		return nil
	}
	// One would hold up each probe, and the other needs connections that stay open.
	all := slices.DeleteFunc(fakebmc.Quirks(), func(q fakebmc.Quirk) bool { return q == fakebmc.HungNIC || q == fakebmc.DropsConnections })
	quirks := []fakebmc.Quirk{all[(host-host/plainEvery-1)%len(all)]}
	random := rand.NewPCG(uint64(host), 0)
	for range 2 {
		if q := all[random.Uint64()%uint64(len(all))]; !slices.Contains(quirks, q) && !slices.ContainsFunc(quirks, q.Excludes) {
			quirks = append(quirks, q)
		}
	}
	return quirks
}
