//! Chunk names as messages show them.

/// The length of Lua's `short_src`, without its terminator.
const MAX_BYTES: usize = 59;

/// Lua's `short_src`: a chunk name cut to fit a message.
pub fn short_source(chunk_name: &[u8]) -> Vec<u8> {
    let chunk_name = &chunk_name[..memchr::memchr(0, chunk_name).unwrap_or(chunk_name.len())];
    match chunk_name {
        [b'@', path @ ..] if path.len() > MAX_BYTES => [b"...", &path[path.len() - (MAX_BYTES - 3)..]].concat(),
        [b'=' | b'@', name @ ..] => name[..name.len().min(MAX_BYTES)].to_vec(),
        text => {
            let room = MAX_BYTES - r#"[string "..."]"#.len();
            let shown = text.iter().take(room).take_while(|&&byte| byte != b'\n').count();
            let ellipsis: &[u8] = if shown < text.len() || shown == room { b"..." } else { b"" };
            [b"[string \"", &text[..shown], ellipsis, b"\"]"].concat()
        }
    }
}
