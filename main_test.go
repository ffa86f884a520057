package paperclip_test

import (
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
