package agent

import _ "embed"

//go:embed agent_amd64.bin
var template []byte
