package manager

var (
	ParseFlags   = parseFlags
	TrimForCache = trimForCache
)
