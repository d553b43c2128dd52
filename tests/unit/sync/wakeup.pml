/* Sending and parking in common/sync/mwcas_ring.hpp, for the Spin model checker.
 *
 *   spin -run wakeup.pml               no order of steps leaves a receiver asleep
 *   spin -DSEPARATE -run wakeup.pml    "invalid end state": a lost wake-up
 *   spin -DSEPARATE -t -p wakeup.pml   replays the steps that lead to it
 *
 * An `atomic` block stands for one mwcas() or CAS. With SEPARATE, each word has a CAS of its own.
 * The buffer is large enough that nobody lags.
 */
#define SENDERS 2
#define RECEIVERS 2

byte tail;
bool filled[SENDERS]; /* the slots */
byte waiters;       /* the list, as a bit for each receiver */
bool listed[RECEIVERS];

active [RECEIVERS] proctype receiver() {
  byte next, seen;
  do
  :: next == SENDERS -> break
  :: else ->
    if
    :: filled[next] -> next++
    :: else ->
      seen = waiters;
      listed[_pid] = true;
#ifdef SEPARATE
      if
      :: !filled[next] -> /* A whole send fits between this look and the CAS. */
        atomic {
          if
          :: waiters == seen -> waiters = seen | 1 << _pid
          :: else -> listed[_pid] = false
          fi
        }
      :: else -> listed[_pid] = false
      fi;
#else
      atomic {
        if
        :: !filled[next] && waiters == seen -> waiters = seen | 1 << _pid
        :: else -> listed[_pid] = false
        fi
      }
#endif
      !listed[_pid] /* Sleeps until this is true. */
    fi
  od
}

active [SENDERS] proctype sender() {
  byte position, taken, i;
retry:
  position = tail;
#ifdef SEPARATE
  atomic {
    if
    :: tail == position -> tail++
    :: else -> goto retry
    fi
  }
  filled[position] = true;
#else
  atomic {
    if
    :: tail == position ->
      assert(!filled[position]);
      tail++; filled[position] = true
    :: else -> goto retry
    fi
  }
#endif
  atomic { taken = waiters; waiters = 0 }
  for (i : 0 .. RECEIVERS - 1) {
    if
    :: taken & 1 << i -> listed[i] = false
    :: else
    fi
  }
}
