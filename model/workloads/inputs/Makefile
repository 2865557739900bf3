# The generated inputs that programs share. Run it in $AAD_BIN: make -f THIS_FILE inputs/text.txt
here := $(dir $(lastword $(MAKEFILE_LIST)))
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:

generated := genome.fa reads.fq proteins.fa family.fa amplicons.fa text.txt table.csv events.jsonl variants.vcf \
	network.dot dense.dimacs grid.graph points.node small large picture.ppm sound.wav

inputs:
	mkdir -p $@

$(addprefix inputs/,$(generated)): | inputs
	/usr/bin/python3 $(here)make_data.py $@

inputs/samples.txt: | inputs
	AAD_SEED=1 /usr/bin/python3 $(here)make_input.py samples 100000 >$@

inputs/genome.fa.sa: inputs/genome.fa
	bwa index $<

inputs/genome.rev.2.bt2: inputs/genome.fa
	bowtie2-build -q $< inputs/genome

inputs/reads.bam: inputs/genome.fa inputs/reads.fq
	minimap2 -t 1 -ax sr $^ | samtools sort -o $@
	samtools faidx $<

inputs/proteins.fa.psq: inputs/proteins.fa
	makeblastdb -dbtype prot -in $<

inputs/family.hmm: inputs/family.fa
	hmmbuild --cpu 0 --amino --informat afa $@ $<

inputs/variants.bed: inputs/variants.vcf
	plink1.9 --threads 1 --memory 800 --vcf $< --out inputs/variants

inputs/video.y4m: inputs/picture.ppm
	ffmpeg -v error -y -i $< -vf 'loop=149:1,crop=640:360:5*n:3*n,noise=alls=6:allf=t' -pix_fmt yuv420p $@

inputs/video.mp4: inputs/video.y4m
	ffmpeg -v error -y -i $< -c:v libx264 -preset veryfast -crf 18 $@

inputs/page.png: inputs/text.txt
	gawk -e 'NR <= 50 { print "/Times-Roman 11 selectfont 40", 770 - 14 * NR, "moveto (" $$0 ") show" }' \
		-e 'END { print "showpage" }' $< | gs -q -sDEVICE=pnggray -r200 -o $@ -

inputs/text.txt.xz: inputs/text.txt
	xz -1 -c $< >$@
