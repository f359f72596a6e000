-- busted runs a specification for each of the world's countries and their regions, with luassert's matchers and spies.
-- needs: /usr/share/iso-codes/json
-- needs: /usr/share/lua/5.4/busted
arg = { "--output=TAP", "support/regions_spec.lua" }
require "busted.runner" { standalone = false }
