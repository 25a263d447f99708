// The modules that host.js shares with other scripts. With this in every script they make one
// chunk, where each would otherwise be a small download of its own.
import "../src/errors.ts";
import "../src/ids.ts";
import "../src/json.ts";
import "../src/rpc.ts";
import "../src/components/actors.ts";
import "../src/components/registry.ts";
import "../src/host/token.ts";
