/**
 * The bash program that is a sandbox's first process. No other process there can kill it, and all of them end with it.
 *
 * A request is a line of words, and `run` is followed by three texts whose lengths it gives. An answer is one line,
 * "ID KIND TEXT", short enough that a pipe never mixes it with another. Commands do not inherit the channel, and their
 * output is quoted, so nothing that they print can be taken for an answer.
 *
 * | Kind | Text                                                                          |
 * | ---- | ----------------------------------------------------------------------------- |
 * | p    | The process group that waits for the command, and relays its output           |
 * | o, e | Standard output or error. A capital letter means that a NUL byte came next.   |
 * | x    | The exit status, or "broken" if bash no longer starts                         |
 * | c    | The answer to `check`: whether that group is "alive" or "gone"                |
 *
 * Apart from `run`, requests use only bash's own commands, so they work when no process can be started.
 */
export const SERVER_SCRIPT = String.raw`
LC_ALL=C
exec 7<&0 8>&1 </dev/null >/dev/null
# The caller may have had descriptors open that it did not know of.
for path in /proc/self/fd/*; do descriptor=@{path##*/}; ((descriptor > 8)) && exec {descriptor}>&-; done
signals='HUP INT QUIT TERM USR1 USR2 ALRM'
trap '' $signals
ulimit -c 0
set -m

# A background process may hold the pipe open, so the output ends at a mark. Whatever follows is read and dropped.
# Reading up to a NUL takes a system call for each byte, so a long output goes on in blocks, which skip NULs.
relay() {
  local chunk last= count=0 kind more=1
  trap '' $signals
  while ((more)); do
    kind=$1
    if ((count++ < 256)); then
      IFS= read -r -d '' -n 1000 chunk || more=0
      ((more && @{#chunk} < 1000)) && kind=@{1^}
    else
      IFS= read -r -N 1000 chunk || more=0
    fi
    printf '%s %s %q\n' "$id" "$kind" "$chunk" >&8
    [[ $last$chunk == *"$mark"* ]] && break
    last=$chunk
  done
  read -r -N 2000 chunk && exec cat 8>&-
}

run() {
  trap - $signals
  exec 7<&- 2>/dev/null
  eval "launch=($launch)"
  [[ -e /dev/fd/8 ]] || { echo "$id x broken" >&8; exit; }
  exec 5< <(exec 8>&-; printf '%s\0' "$script"; [[ $input ]] && printf %s "$input" | base64 -d)
  exec 3> >(relay o 5<&-)
  exec 4> >(relay e 5<&- 3>&-)
  # Another user could not otherwise open /dev/stdout.
  [[ @{launch[0]} == chroot ]] && chmod 666 /dev/fd/{3,4,5}
  set -m
  (
    # Linux ignores the limit on file locks, but every descendant inherits it and shows it. So it serves as a tag.
    ulimit -x $((1000000000 + id))
    echo 1000 >/proc/self/oom_score_adj
    exec "@{launch[@]}" <&5 >&3 2>&4 3>&- 4>&- 5<&- 8>&-
  ) &
  set +m
  trap '' $signals PIPE
  exec 5<&-
  wait $!
  status=$?
  ((status >= 125 && status <= 127)) && ! env bash -c : && status=broken
  printf '%s\0%1000s' "$mark" '' >&3
  printf '%s\0%1000s' "$mark" '' >&4
  echo "$id x $status" >&8
}

# Each process is stopped before any is killed, so that none can start another in the room that this makes.
end_command() {
  local -A found=()
  local before=-1 passes=0 path limits
  while ((@{#found[@]} > before && passes++ < 20)); do
    before=@{#found[@]}
    for path in /proc/[0-9]*; do
      limits=
      read -r -N 4000 limits <"$path/limits"
      [[ $limits == *" $((1000000000 + id)) "* ]] && kill -s STOP "@{path#/proc/}" && found[@{path#/proc/}]=1
    done
  done
  kill -s KILL "@{!found[@]}"
}

# With no room for another process, no command could ever run again.
make_room() {
  local folder now most
  for folder in /sys/fs/cgroup /sys/fs/cgroup/pids; do
    read -r now <$folder/pids.current && read -r most <$folder/pids.max || continue
    [[ $most != max ]] && ((now + 8 > most)) && kill -s KILL -1
  done
}

while read -r -u 7 request id first second third mark; do
  case $request in
    run)
      IFS= read -r -u 7 -N "$first" launch
      IFS= read -r -u 7 -N "$second" script
      ((third == 0)) || IFS= read -r -u 7 -N "$third" input
      make_room 2>/dev/null
      run &
      echo "$id p $!" >&8
      disown -a
      unset script input
      ;;
    check) if kill -s CONT -- "-$first"; then echo "$id c alive"; else echo "$id c gone"; fi >&8 2>/dev/null ;;
    end) end_command 2>/dev/null ;;
    kill) kill -s KILL "$first" 2>/dev/null ;;
  esac
done
`.replaceAll("@{", "${");

/** Scripts come on standard input, since an argument holds only 128 KiB, and `pkill -f` would match its words. */
export const READ_SCRIPT = 'IFS= read -r -d "" __script; eval "unset __script; $__script"';
