/* The last segment is empty. library.go fills it with a job's settings and a new symbol table. */
PHDRS {
	text PT_LOAD FILEHDR PHDRS FLAGS(5);
	data PT_LOAD FLAGS(6);
	settings PT_LOAD FLAGS(4);
	dynamic PT_DYNAMIC;
	tls PT_TLS;
	unwind PT_GNU_EH_FRAME;
	stack PT_GNU_STACK FLAGS(6);
}

SECTIONS {
	. = SIZEOF_HEADERS;
	.dynsym : { *(.dynsym) } :text
	.gnu.hash : { *(.gnu.hash) }
	.dynstr : { *(.dynstr) }
	.rela.dyn : { *(.rela.dyn) }
	.rodata : { *(.rodata*) }
	.eh_frame_hdr : { *(.eh_frame_hdr) } :text :unwind
	.eh_frame : { *(.eh_frame) } :text
	.text : { *(.text*) }

	. += CONSTANT(MAXPAGESIZE);
	.tbss : { *(.tbss*) } :data :tls
	.dynamic : { *(.dynamic) } :data :dynamic
	.init_array : { KEEP(*(.init_array*)) } :data
	.fini_array : { KEEP(*(.fini_array*)) }
	.got : { *(.got*) }
	.data : { *(.data*) }
	.bss : { *(.bss*) }

	. = ALIGN(CONSTANT(MAXPAGESIZE));
	.settings (NOLOAD) : { HIDDEN(settings = .); . += 1; } :settings

	/DISCARD/ : { *(.comment) }
}
