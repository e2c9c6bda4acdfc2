package manager

var (
	LimitMemory  = limitMemory
	ParseFlags   = parseFlags
	TrimForCache = trimForCache
)
