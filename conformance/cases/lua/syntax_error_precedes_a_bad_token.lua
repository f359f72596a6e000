-- The first error is reported at its own line, even when the token after it is malformed.
print(load("\255--[[\n\nunfinished", "=stray"))
print(load("x = @\n\n'unfinished", "=at"))
print(load("x = { y\n\n'unfinished", "=field"))
print(load("defer\n\n'unfinished", "=defer"))
print(load("\n\254\255", "=not a mark"))
