/* A module that hands the C API to the scripts beside it. */

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

#define FUNCTION(name) static int name(lua_State *L)

static int pop_int(lua_State *L) {
  int value = (int)luaL_checkinteger(L, 1);
  lua_remove(L, 1);
  return value;
}

/* The stack and values */

FUNCTION(rotate) {
  int index = pop_int(L), distance = pop_int(L);
  lua_rotate(L, index, distance);
  return lua_gettop(L);
}

FUNCTION(settop) {
  lua_settop(L, pop_int(L));
  return lua_gettop(L);
}

FUNCTION(count_up) {
  int count = pop_int(L);
  luaL_checkstack(L, count, "counting");
  for (int i = 1; i <= count; i++) lua_pushinteger(L, i);
  return count;
}

FUNCTION(inspect) {
  int is_integer, is_number;
  lua_Integer integer = lua_tointegerx(L, 1, &is_integer);
  lua_Number number = lua_tonumberx(L, 1, &is_number);
  lua_pushfstring(L, "%s %d:%I %d:%f %d %d", luaL_typename(L, 1), is_integer, integer, is_number, number,
                  lua_isstring(L, 1), lua_type(L, 15));
  return 1;
}

FUNCTION(format_many) {
  lua_pushfstring(L, "%d %s %f %c %% %U %I %d %d %f %f %f %f %f %f %f %f %s %p", -1, "two", 3.5, 'x', 0x20ACL,
                  LUA_MAXINTEGER, 7, 8, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, (char *)NULL, (void *)0x10);
  return 1;
}

FUNCTION(check) {
  static const char *const colours[] = {"red", "green", NULL};
  lua_pushfstring(L, "%I %s %d %f", luaL_checkinteger(L, 1), luaL_checkstring(L, 2),
                  luaL_checkoption(L, 3, "green", colours), luaL_optnumber(L, 4, 0.5));
  return 1;
}

/* Calls the second argument, and checks that the first still ends where it did. */
FUNCTION(hold_string) {
  size_t len;
  const char *text = luaL_checklstring(L, 1, &len);
  lua_call(L, 0, 0);
  lua_pushboolean(L, strlen(text) == len);
  return 1;
}

FUNCTION(check_last) { luaL_checktype(L, -1, LUA_TTABLE); return 0; }
FUNCTION(arith) { lua_arith(L, pop_int(L)); return 1; }
FUNCTION(compare) { int op = pop_int(L); lua_pushboolean(L, lua_compare(L, 1, 2, op)); return 1; }
FUNCTION(concat) { lua_concat(L, lua_gettop(L)); return 1; }
FUNCTION(length) { lua_pushinteger(L, luaL_len(L, 1)); return 1; }
FUNCTION(describe) { luaL_tolstring(L, 1, NULL); return 1; }
FUNCTION(gsub) { luaL_gsub(L, lua_tostring(L, 1), lua_tostring(L, 2), lua_tostring(L, 3)); return 1; }

FUNCTION(join) {
  int count = lua_gettop(L);
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (int i = 1; i <= count; i++) {
    luaL_tolstring(L, i, NULL);
    luaL_addvalue(&buffer);
    luaL_addchar(&buffer, ';');
  }
  luaL_pushresult(&buffer);
  lua_pushinteger(L, lua_gettop(L) - count);
  return 2;
}

/* Tables */

FUNCTION(get) { lua_pushinteger(L, lua_gettable(L, 1)); return 2; }
FUNCTION(set) { lua_settable(L, 1); return 0; }

FUNCTION(copy) {
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, 1);) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, 2);
  }
  return 1;
}

FUNCTION(ref) { lua_pushinteger(L, luaL_ref(L, LUA_REGISTRYINDEX)); return 1; }
FUNCTION(unref) { luaL_unref(L, LUA_REGISTRYINDEX, pop_int(L)); return 0; }

/* Userdata and closures */

static int finalized;

FUNCTION(box_gc) { finalized++; return 0; }
FUNCTION(finalized_count) { lua_pushinteger(L, finalized); return 1; }

FUNCTION(box) {
  *(lua_Integer *)lua_newuserdatauv(L, sizeof(lua_Integer), 1) = luaL_checkinteger(L, 1);
  luaL_setmetatable(L, "Box");
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

FUNCTION(unbox) {
  lua_pushinteger(L, *(lua_Integer *)luaL_checkudata(L, 1, "Box"));
  lua_getiuservalue(L, 1, 1);
  lua_pushinteger(L, lua_getiuservalue(L, 1, 2));
  return 4;
}

FUNCTION(tick) {
  lua_pushinteger(L, lua_tointeger(L, lua_upvalueindex(1)) + 1);
  lua_copy(L, -1, lua_upvalueindex(1));
  lua_pushboolean(L, lua_isnone(L, lua_upvalueindex(2)));
  return 2;
}

FUNCTION(counter) { lua_pushcclosure(L, tick, 1); return 1; }
FUNCTION(push_self) { lua_pushcfunction(L, push_self); lua_pushboolean(L, lua_tocfunction(L, -1) == push_self); return 2; }

FUNCTION(stream_close) {
  fclose(((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f);
  finalized++;
  lua_pushliteral(L, "closed by C");
  return 1;
}

FUNCTION(stream) {
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
  *stream = (luaL_Stream){tmpfile(), stream_close};
  luaL_setmetatable(L, LUA_FILEHANDLE);
  return 1;
}

FUNCTION(put) {
  return luaL_fileresult(L, fputs(lua_tostring(L, 2), ((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f) >= 0, NULL);
}

FUNCTION(make_garbage) {
  int peak = 0;
  for (int i = pop_int(L); i > 0; i--) {
    lua_newuserdatauv(L, 100000, 0);
    lua_pop(L, 1);
    if (lua_gc(L, LUA_GCCOUNT) > peak) peak = lua_gc(L, LUA_GCCOUNT);
  }
  lua_pushinteger(L, peak);
  return 1;
}

FUNCTION(collect) { lua_gc(L, LUA_GCCOLLECT); return 0; }

/* Calls, errors and continuations */

FUNCTION(call) { lua_call(L, lua_gettop(L) - 1, LUA_MULTRET); return lua_gettop(L); }
FUNCTION(throw_value) { return lua_error(L); }
FUNCTION(fail) { return luaL_error(L, "failed with %d and %s", 7, lua_tostring(L, 1)); }

static int report(lua_State *L, int status, lua_KContext context) {
  lua_pushfstring(L, "status %d context %d", status, (int)context);
  lua_insert(L, 1);
  return lua_gettop(L);
}

FUNCTION(xpcall) {
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  lua_remove(L, 1);
  return report(L, status, 0);
}

FUNCTION(callk) { lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 5, report); return report(L, LUA_OK, 0); }
FUNCTION(pcallk) { return report(L, lua_pcallk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, 6, report), 0); }
FUNCTION(yield) { return lua_yield(L, lua_gettop(L)); }
FUNCTION(yieldk) { return lua_yieldk(L, 1, 7, report); }

static int repeat_from(lua_State *L, int status, lua_KContext done) {
  for (; done < lua_tointeger(L, 2); done++) {
    lua_pushvalue(L, 1);
    lua_callk(L, 0, 0, done + 1, repeat_from);
  }
  lua_pushinteger(L, done);
  return 1;
}

FUNCTION(repeatk) { return repeat_from(L, LUA_OK, 0); }

/* Marks its first two arguments, drops the second, and then calls the third. */
FUNCTION(closing) {
  lua_rotate(L, 1, 1);
  lua_toclose(L, 2);
  lua_toclose(L, 3);
  lua_pop(L, 1);
  lua_pushvalue(L, 1);
  lua_call(L, 0, 1);
  return 1;
}

/* Threads and states */

FUNCTION(spawn) {
  lua_State *thread = lua_newthread(L);
  lua_insert(L, 1);
  lua_xmove(L, thread, 1);
  return 1;
}

FUNCTION(resume) {
  lua_State *thread = lua_tothread(L, 1);
  int args = lua_gettop(L) - 1, results, status;
  lua_xmove(L, thread, args);
  status = lua_resume(thread, L, args, &results);
  lua_pop(L, 1);
  lua_xmove(thread, L, status > LUA_YIELD ? 1 : results);
  return report(L, status, lua_status(thread));
}

FUNCTION(reset) { lua_pushinteger(L, lua_resetthread(lua_tothread(L, 1))); return 1; }

FUNCTION(call_on_main) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_State *main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  lua_xmove(L, main_thread, 2);
  int status = lua_pcall(main_thread, 1, 1, 0);
  lua_xmove(main_thread, L, 1);
  return report(L, status, 0);
}

FUNCTION(extra_space) {
  *(int *)lua_getextraspace(L) = 42;
  lua_pushinteger(L, *(int *)lua_getextraspace(lua_newthread(L)));
  return 1;
}

int luaopen_probe(lua_State *L);

struct job { const char *source; char result[200]; };

static void *run_job(void *pointer) {
  struct job *job = pointer;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "probe", luaopen_probe, 1);
  int status = luaL_loadstring(L, job->source);
  if (status == LUA_OK) status = lua_pcall(L, 0, 1, 0);
  snprintf(job->result, sizeof job->result, "%d %s", status, luaL_tolstring(L, -1, NULL));
  lua_close(L);
  return NULL;
}

FUNCTION(in_new_state) {
  struct job job = {luaL_checkstring(L, 1)};
  pthread_t thread;
  if (lua_toboolean(L, 2)) {
    pthread_create(&thread, NULL, run_job, &job);
    pthread_join(thread, NULL);
  } else {
    run_job(&job);
  }
  lua_pushstring(L, job.result);
  return 1;
}

/* Chunks and the debug interface */

struct dump { int started; luaL_Buffer buffer; };

static int write_piece(lua_State *L, const void *piece, size_t len, void *pointer) {
  struct dump *dump = pointer;
  if (!dump->started++) luaL_buffinit(L, &dump->buffer);
  luaL_addlstring(&dump->buffer, piece, len);
  return 0;
}

FUNCTION(dump) {
  struct dump dump = {0};
  lua_dump(L, write_piece, &dump, 0);
  luaL_pushresult(&dump.buffer);
  return 1;
}

static const char *read_byte(lua_State *L, void *pointer, size_t *len) {
  size_t *position = pointer;
  *len = *position < lua_rawlen(L, 1);
  return lua_tostring(L, 1) + (*position)++;
}

FUNCTION(load) {
  size_t position = 0;
  lua_pushinteger(L, lua_load(L, read_byte, &position, "=bytes", lua_tostring(L, 2)));
  return 2;
}

FUNCTION(loadfile) { lua_pushinteger(L, luaL_loadfile(L, lua_tostring(L, 1))); return 2; }

FUNCTION(caller) {
  lua_Debug record;
  lua_getstack(L, 1, &record);
  lua_getinfo(L, "nSlu", &record);
  lua_pushfstring(L, "%s %s %s %s %s:%d %d", record.namewhat, record.name, record.what, record.source,
                  record.short_src, record.currentline, record.nparams);
  lua_pushstring(L, lua_getlocal(L, &record, 1));
  lua_pushliteral(L, "changed");
  lua_setlocal(L, &record, 1);
  return 3;
}

static void note_line(lua_State *L, lua_Debug *record) {
  lua_getglobal(L, "note_line");
  lua_getinfo(L, "S", record);
  lua_pushfstring(L, "%s:%d", record->short_src, record->currentline);
  lua_call(L, 1, 0);
}

static void preempt(lua_State *L, lua_Debug *record) { lua_yield(L, 0); }

FUNCTION(trace_lines) {
  lua_sethook(L, note_line, LUA_MASKLINE, 0);
  lua_call(L, 0, 0);
  lua_pushboolean(L, lua_gethook(L) == note_line && lua_gethookmask(L) == LUA_MASKLINE);
  lua_sethook(L, NULL, 0, 0);
  return 1;
}

FUNCTION(time_slice) { lua_sethook(lua_tothread(L, 1), preempt, LUA_MASKCOUNT, 100); return 0; }

#define ENTRY(name) {#name, name}

int luaopen_probe(lua_State *L) {
  static const luaL_Reg functions[] = {
      ENTRY(rotate), ENTRY(settop), ENTRY(count_up), ENTRY(inspect), ENTRY(format_many), ENTRY(check),
      ENTRY(hold_string), ENTRY(arith), ENTRY(compare), ENTRY(concat), ENTRY(length), ENTRY(describe), ENTRY(gsub),
      ENTRY(join), ENTRY(get), ENTRY(set), ENTRY(copy), ENTRY(ref), ENTRY(unref), ENTRY(finalized_count), ENTRY(box),
      ENTRY(unbox), ENTRY(counter), ENTRY(push_self), ENTRY(stream), ENTRY(put), ENTRY(make_garbage), ENTRY(collect),
      ENTRY(call), ENTRY(throw_value), ENTRY(fail), ENTRY(xpcall), ENTRY(callk), ENTRY(pcallk), ENTRY(yield),
      ENTRY(yieldk), ENTRY(repeatk), ENTRY(closing), ENTRY(spawn), ENTRY(resume), ENTRY(reset), ENTRY(call_on_main),
      ENTRY(extra_space), ENTRY(in_new_state), ENTRY(dump), ENTRY(load), ENTRY(loadfile), ENTRY(caller),
      ENTRY(trace_lines), ENTRY(time_slice), ENTRY(check_last), {NULL, NULL}};
  luaL_newmetatable(L, "Box");
  lua_pushcfunction(L, box_gc);
  lua_setfield(L, -2, "__gc");
  luaL_newlib(L, functions);
  return 1;
}

int luaopen_probe_inner(lua_State *L) { lua_settop(L, 1); return 1; }
