function x()
  local i: integer
  function y()
    local j: integer
    function z()
      return i+j
    end
  end
end
