local inputs, json, stringx = require "support.inputs", require "dkjson", require "pl.stringx"

local function standard(number) return json.decode(inputs.read("/usr/share/iso-codes/json/iso_" .. number .. ".json"))[number] end

local regions = {}
for _, region in ipairs(standard "3166-2") do
  local country = region.code:sub(1, 2)
  regions[country] = regions[country] or {}
  table.insert(regions[country], region)
end

for _, country in ipairs(standard "3166-1") do
  describe(country.name, function()
    local record
    before_each(function() record = json.decode(json.encode(country)) end)

    it("survives JSON", function()
      assert.are.same(country, record)
      assert.are_not.equal(country, record)
    end)

    it("has well-formed codes", function()
      assert.matches("^%u%u$", record.alpha_2)
      assert.is_string(record.alpha_3)
      assert.is_near(450, tonumber(record.numeric), 450)
      assert.is_nil(record.capital)
    end)

    it("reports each word of its name", function()
      local listener, words = spy.new(function() end), stringx.split(record.name)
      for position, word in ipairs(words) do listener(word, position) end
      assert.spy(listener).was.called(#words)
      assert.spy(listener).was.called_with(words[1], match.is_number())
    end)

    for _, region in ipairs(regions[country.alpha_2] or {}) do
      it("has the region " .. region.name, function()
        assert.are.same({ record.alpha_2, region.code:sub(4) }, stringx.split(region.code, "-"))
        assert.is_truthy(region.type)
      end)
    end

    it("cannot be encoded with a cycle", function()
      record.neighbour = record
      assert.error_matches(function() json.encode(record) end, "reference cycle")
    end)
  end)
end
