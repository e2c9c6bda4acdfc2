// Package redfish controls the BMCs of PhysicalHosts. A Client serves one probe
// or one command, and the Pool runs those in the background, so that no
// reconcile ever waits for a BMC.
//
// A Reader serves the tools that check or record a BMC, and needs no Pool.
//
// # Adding a quirk
//
// A quirk is a way in which a real BMC departs from the standard. There is no
// switch on the vendor: the client sends the standard request, and tries
// another if that one fails. Each kind of quirk has a file:
//
//	quirks_boot.go       boot overrides that are rejected, ignored or hidden
//	quirks_media.go      drives, inserts and ejects that need other requests
//	quirks_power.go      missing reset types, rejected resets, stale power states
//	quirks_etag.go       ETags and If-Match
//	quirks_task.go       writes that are answered with 202
//	quirks_resources.go  odd JSON, links, collections and MAC addresses
//	quirks_errors.go     the statuses and message IDs that mean "busy" or "unsupported"
//	quirks_http.go       retries, redirects, headers, compression and old TLS
//
// First teach the quirk to the fake BMC, as internal/fakebmc/quirks.go
// describes. The tests in quirks_test.go then run it through a whole boot,
// alone and with the other quirks, and fail until the client copes.
//
// # gofish
//
// gofish builds the requests, and defines the resources and their values. Its
// decoding, link following and actions are not used: with those, v0.20.0 failed
// to boot the fake BMC under 24 of 46 quirks. The comment on each replacement
// says what goes wrong.
package redfish
