package agent

import "time"

// SetPostInterval replaces the time between two reports of an erase's progress.
func (a *Agent) SetPostInterval(interval time.Duration) { a.postInterval = interval }
