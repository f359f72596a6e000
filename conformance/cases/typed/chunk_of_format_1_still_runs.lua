local chunk = assert(loadfile("chunks/format_1.luac", "b"))
print(chunk())
print(load(string.dump(chunk, true))())
