package manager

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
)

// MemoryLimitVariable names the environment variable with the container's memory limit, in bytes.
const MemoryLimitVariable = "CONTAINER_MEMORY_LIMIT"

// limitMemory has Go collect garbage sooner once it holds two thirds of that limit. Go's own
// limit is soft, and leaves out the program's code and its sockets, which the container's counts.
func limitMemory() error {
	text := os.Getenv(MemoryLimitVariable)
	if text == "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit <= 0 {
		return fmt.Errorf("%s is %q; give a number of bytes, or remove it", MemoryLimitVariable, text)
	}
	debug.SetMemoryLimit(limit / 3 * 2)
	return nil
}
