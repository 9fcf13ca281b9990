package agent

import _ "embed"

//go:embed agent_arm64.bin
var template []byte
