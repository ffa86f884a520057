package adapter

import "encoding/json"

// Decode reads a configuration into an adapter's Config type. Empty input is an empty
// configuration. The error is a [Launch] failure.
func Decode[Config any](config json.RawMessage) (Config, error) {
	var c Config
	if len(config) == 0 {
		return c, nil
	}
	if err := json.Unmarshal(config, &c); err != nil {
		return c, Fail(Launch, "adapterConfig cannot be read: %v", err)
	}
	return c, nil
}
