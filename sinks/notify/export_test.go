package notify

import "time"

// StartTLSPolicy lets a test ask about hosts that it must not connect to.
var StartTLSPolicy = startTLSPolicy

func init() { firstPause = time.Millisecond }
