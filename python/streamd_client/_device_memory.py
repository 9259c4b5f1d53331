"""A piece of device memory, for as long as anything refers to it."""

from ._captures import watch_captures
from ._device_process import Claim, this_process
from ._driver import Gpu


class Memory:
    """Bytes on a GPU, which stay as they are until this is dropped and the work that is queued by then is done."""

    def __init__(self, claim: Claim, is_writable: bool) -> None:
        self.claim, self.size, self.is_writable = claim, claim.size, is_writable
        self._process = this_process()
        self._process.after(self, claim)

    @property
    def gpu(self) -> Gpu:
        if self._process is not this_process():
            raise RuntimeError("a tensor on the GPU cannot be used after a fork; pass numpy.asarray of it instead")
        if not self.claim.gpu:
            raise RuntimeError(
                "with transport: cuda, a DataLoader's worker cannot read the pixels; "
                "do that in the training loop, or use num_workers=0"
            )
        return self.claim.gpu

    def copy(self, offset: int, size: int) -> "Memory":
        """Returns a part in an allocation of this process."""
        gpu = self.gpu
        with self.claim.in_use:
            address = gpu.clone(self.claim.address + offset, size)
        return Memory(Claim(gpu=gpu, address=address, size=size), is_writable=True)

    def download(self, to: int, offset: int, size: int) -> None:
        gpu = self.gpu
        with self.claim.in_use:
            gpu.copy(to, self.claim.address + offset, size)

    def export(self) -> int:
        """Returns the address, which then never changes."""
        watch_captures()
        with self.claim.in_use:
            self.claim.is_exported = True
            return self.claim.address
